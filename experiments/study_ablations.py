"""Figure K and tables D and E: what is noised and how much, balanced questions, and paraphrases."""

import sys

from raybias.cli import main

if __name__ == "__main__":
    main(["study", "ablations", *sys.argv[1:]])
