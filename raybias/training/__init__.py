"""One training loop for every task, and the engines and checkpoints under it."""
