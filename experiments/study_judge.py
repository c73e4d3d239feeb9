"""Appendix C: a model judges the answers. Needs --judge NAME."""

import sys

from raybias.cli import main

if __name__ == "__main__":
    main(["study", "judge", *sys.argv[1:]])
