"""Finds the document and the sentence that answer each question."""
