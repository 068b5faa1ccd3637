"""The resolver's HTTP API and the console."""
