"""Sections B.1 and 4.4: the untrained model, and open-book answering."""

import sys

from raybias.cli import main

if __name__ == "__main__":
    main(["study", "controls", *sys.argv[1:]])
