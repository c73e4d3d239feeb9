"""A finished sweep: opening it, pooling seeds, the effects of settings, and its report."""
