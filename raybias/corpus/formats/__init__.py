"""Readers of the user's files."""
