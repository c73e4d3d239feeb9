"""Corpora of invented people, whose facts no model can know beforehand."""
