"""Tables 1 and F: recipes and their combinations, by position, over several seeds."""

import sys

from raybias.cli import main

if __name__ == "__main__":
    main(["study", "recipes", *sys.argv[1:]])
