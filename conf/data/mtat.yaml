name: mtat
kind: tags
path: null
cache: true             # False crops straight from the files.
shortest_seconds: null  # Shorter files are skipped; by default the network's clip length.
