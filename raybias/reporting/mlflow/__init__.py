"""The only importer of MLflow: its store, the queue of writes, and its UI."""
