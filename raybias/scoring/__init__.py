"""Exact match and F1, by answer position, with intervals."""
