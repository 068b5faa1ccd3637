"""Where objects come from: the config, bundles and the cluster."""
