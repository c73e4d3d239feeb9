"""The extractive task: training sets, windows of tokens, span decoding, and the `Reader`."""
