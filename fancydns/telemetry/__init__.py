"""Counters, statistics and the query log."""
