"""Sentences, words, titles and embeddings of plain text."""
