"""The event loop and its non-blocking connections."""
