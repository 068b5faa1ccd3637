"""The schemas of the config and the objects, and the values that all layers share. No I/O."""
