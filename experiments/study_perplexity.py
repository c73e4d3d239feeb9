"""Figures 6a and 6b: perplexity of documents, and of a moved sentence with no context."""

import sys

from raybias.cli import main

if __name__ == "__main__":
    main(["study", "perplexity", *sys.argv[1:]])
