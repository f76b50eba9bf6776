defaults:
  - /recipe: tagger
  - _self_

name: sample_cnn
method: network
pretrained: jamendo
network:
  samples: 59049
