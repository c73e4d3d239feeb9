"""The extractive task: train a reader that finds answers in every sentence."""
