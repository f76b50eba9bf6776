defaults:
  - mtat
  - _self_

name: msd
