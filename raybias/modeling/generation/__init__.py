"""Generates text with a causal model."""
