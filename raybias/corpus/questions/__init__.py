"""Writing questions for documents that have none, and keeping the good ones."""
