defaults:
  - vibrato_knn
  - _self_

name: vibrato_svm
classifier: svm
