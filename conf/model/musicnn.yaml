defaults:
  - /recipe: tagger
  - _self_

name: musicnn
method: network
pretrained: jamendo
network:
  mels: ${oc.select:model.paper.mels,96}
  samples: 48000
  wide: null  # By default as the weights are; wide when pretraining on MSD.
