"""Figures 3 (left), 4, 5, 6c and I, and table C: the first sentence swapped with a later one."""

import sys

from raybias.cli import main

if __name__ == "__main__":
    main(["study", "swap", *sys.argv[1:]])
