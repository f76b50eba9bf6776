defaults:
  - /recipe: tagger
  - _self_

name: crnn
method: network
pretrained: jamendo
network:
  mels: ${oc.select:model.paper.mels,96}
  samples: ${oc.select:model.paper.long_clip,464000}
