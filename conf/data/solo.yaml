defaults:
  - manifest
  - _self_

name: solo
pattern: "{performer}/{instrument}/*"
