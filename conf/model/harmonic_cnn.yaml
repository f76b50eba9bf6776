defaults:
  - /recipe: tagger
  - _self_

name: harmonic_cnn
method: network
pretrained: jamendo
network:
  samples: 80000
