"""The parts of the soak run. Each has a `step` that is repeated, and `rows` for the table."""
