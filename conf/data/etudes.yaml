name: etudes
kind: artists
