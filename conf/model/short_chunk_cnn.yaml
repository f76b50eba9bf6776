defaults:
  - /recipe: tagger
  - _self_

name: short_chunk_cnn
method: network
pretrained: jamendo
network:
  mels: 128
  samples: 59049
