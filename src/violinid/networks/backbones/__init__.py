"""One module a backbone, named as in `model=`. Each sets BACKBONE to its class."""
