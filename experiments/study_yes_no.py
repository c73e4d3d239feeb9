"""Figure 8: Yes/No questions."""

import sys

from raybias.cli import main

if __name__ == "__main__":
    main(["study", "yes-no", *sys.argv[1:]])
