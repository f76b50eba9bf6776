defaults:
  - mtat
  - _self_

name: artist20
kind: artists
