"""A sweep apart from Ray: its settings, its search, its trials and its results."""
