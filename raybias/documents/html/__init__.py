"""Reads HTML, into which most other formats are turned first."""
