defaults:
  - manifest
  - _self_

name: demo
fusion_pretrained: none
