"""The cluster as a source of objects: credentials, the watch, and the snapshot that outlives it."""
