defaults:
  - /recipe: singer
  - _self_

name: crnnm
method: network
pretrained: none
network:
  samples: 80000
  crepe: ${oc.select:model.paper.crepe,tiny}  # Or full, which takes about forty times the arithmetic.
