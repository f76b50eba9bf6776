"""The same as `violinid train`."""

import sys

from violinid.cli.main import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
