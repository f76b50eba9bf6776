name: msd
kind: tags
