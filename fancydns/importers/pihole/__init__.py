"""Pi-hole's Teleporter archives: a .tar.gz from version 5, a .zip from version 6."""
