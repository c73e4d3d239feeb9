"""Reads a PDF: its text, its reading order, and then its headings and paragraphs."""
