name: mtat
kind: tags
