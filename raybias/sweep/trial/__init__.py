"""One trial: its job, the worker that runs it, and the executors that start workers."""
