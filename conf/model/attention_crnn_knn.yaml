defaults:
  - /recipe: singer
  - _self_

name: attention_crnn_knn
method: network
pretrained: none
network:
  samples: 80000
  k: 11
