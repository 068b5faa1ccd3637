"""Block lists: fetching, parsing, and the compiled index."""
