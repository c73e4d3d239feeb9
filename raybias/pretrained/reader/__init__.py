"""Answers questions from a text with an extractive model."""
