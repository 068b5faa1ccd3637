"""What the operating system offers: addresses, neighbours, systemd and child processes."""
