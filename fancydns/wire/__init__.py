"""DNS messages as bytes: a strict scanner, and the building of replies."""
