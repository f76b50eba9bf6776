defaults:
  - /recipe: tagger
  - _self_

name: self_attention
method: network
pretrained: jamendo
network:
  mels: 128
  samples: 240000
