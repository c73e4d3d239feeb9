"""Figure 7: the entropy of attention at each token."""

import sys

from raybias.cli import main

if __name__ == "__main__":
    main(["study", "attention", *sys.argv[1:]])
