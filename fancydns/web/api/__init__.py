"""The routes of the resolver's HTTP API."""
