# @package _global_
# Thesis 4.3.2.4: vibrato and timbre fused.
defaults:
  - override /model: statistical
  - override /data: concerto

split: {by: piece, folds: all}
evaluate: {by: group}
model: {features: 7FF, table: [histogram]}
