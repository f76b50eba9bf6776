# @package _global_
# Thesis 4.3.2.1: the baselines. Sweep model=vibrato_knn,vibrato_svm,scattering_svm.
defaults:
  - override /model: vibrato_svm
  - override /data: concerto

split: {by: piece, folds: all}
