defaults:
  - vibrato_svm
  - _self_

name: scattering_svm
features: scattering
