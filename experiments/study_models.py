"""Table 2 and figures 3 (right) and F: models and sizes, on unchanged documents."""

import sys

from raybias.cli import main

if __name__ == "__main__":
    main(["study", "models", *sys.argv[1:]])
