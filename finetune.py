"""The same as `violinid finetune`."""

import sys

from violinid.cli.main import main

if __name__ == "__main__":
    main(["finetune", *sys.argv[1:]])
