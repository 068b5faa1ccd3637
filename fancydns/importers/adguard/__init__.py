"""AdGuard Home's AdGuardHome.yaml."""
