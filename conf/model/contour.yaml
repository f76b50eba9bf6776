defaults:
  - /recipe: curves
  - _self_

name: contour
method: network
pretrained: etudes  # The weights in the package.
network:
  samples: 400      # Frames of 10 ms.
