"""Measurements of the real programs. `make bench` runs them."""
