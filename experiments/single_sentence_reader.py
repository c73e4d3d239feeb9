"""Trains the readers of Tran and Kretchmar 2023 and ours, and prints their tables 3 and 5. Needs corpus=DIR."""

import sys

from raybias.cli import main

if __name__ == "__main__":
    main(["sweep", "--preset", "reader", *sys.argv[1:]])
