"""`python -m pc_selforder` is `pc-selforder`."""

import sys

from pc_selforder.cli import main

if __name__ == "__main__":
    sys.exit(main())
