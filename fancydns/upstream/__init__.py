"""Asking other resolvers: transports, health and selection."""
