defaults:
  - mtat
  - _self_

name: jamendo
