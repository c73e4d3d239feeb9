"""From a corpus to tokens, and from tokens to the samples of each step."""
