"""Wires the parts together, and owns start, reload and stop."""
