"""Blocky's config.yml."""
