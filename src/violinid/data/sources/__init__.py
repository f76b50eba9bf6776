"""One module a source set, named as in `data=`. Each has `read(root, seed) -> Corpus`."""
