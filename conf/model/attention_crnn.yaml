defaults:
  - /recipe: singer
  - _self_

name: attention_crnn
method: network
pretrained: none
network:
  samples: 80000
