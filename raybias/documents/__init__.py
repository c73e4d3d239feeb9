"""A file in, headings and paragraphs out. It knows nothing of corpora."""
