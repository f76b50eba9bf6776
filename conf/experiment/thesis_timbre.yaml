# @package _global_
# Thesis 4.3.2.3: the timbre features under each density.
defaults:
  - override /model: statistical
  - override /data: concerto

split: {by: piece, folds: all}
evaluate: {by: group}
model: {features: TC6, table: [histogram, kde, gmm]}
