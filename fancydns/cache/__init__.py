"""Upstream answers, kept in memory, on disk and in Valkey."""
