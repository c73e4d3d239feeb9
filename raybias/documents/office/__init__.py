"""Reads Word and PowerPoint files."""
