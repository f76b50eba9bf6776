name: jamendo
kind: tags
