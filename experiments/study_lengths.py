"""Figures G, H and J: longer documents, and SynthID."""

import sys

from raybias.cli import main

if __name__ == "__main__":
    main(["study", "lengths", *sys.argv[1:]])
