name: artist20
kind: artists
