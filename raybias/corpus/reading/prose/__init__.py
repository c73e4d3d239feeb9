"""Readers of prose. Each format becomes the same blocks, most of them by way of HTML."""
