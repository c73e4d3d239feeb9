"""A sweep's settings: their types, the presets, and `key=value` on the command line."""
