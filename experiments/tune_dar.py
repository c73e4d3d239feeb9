"""Searches for the recipe that recalls every position. The same as `raybias sweep`; try `--help`."""

import sys

from raybias.cli import main

if __name__ == "__main__":
    main(["sweep", *sys.argv[1:]])
