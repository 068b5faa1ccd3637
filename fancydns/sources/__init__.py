"""Where objects come from: the config, bundles and the cluster.

A source takes `on_change`, which it calls, from any thread, once its `current()` is new.
"""
