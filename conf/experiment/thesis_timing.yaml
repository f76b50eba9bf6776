# @package _global_
# Thesis 6.3.2: the timing features, alone and fused with timbre.
defaults:
  - override /model: statistical
  - override /data: concerto

split: {by: piece, folds: all}
evaluate: {by: group}
model: {features: OTD_AVG, table: [histogram]}
