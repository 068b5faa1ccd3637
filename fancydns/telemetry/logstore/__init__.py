"""The query log on disk, and the child process that writes it. It imports only the standard library."""
