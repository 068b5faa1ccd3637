"""The listeners and the path of a query."""
