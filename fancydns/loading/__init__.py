"""Reading the files that users write: the config, bundles and environment files."""
