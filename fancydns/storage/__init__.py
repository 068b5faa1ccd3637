"""The data directory: atomic, versioned files."""
