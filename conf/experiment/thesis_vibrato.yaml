# @package _global_
# Thesis 4.3.2.2: the vibrato features under each density. split.by=movement gives the other split.
defaults:
  - override /model: statistical
  - override /data: concerto

split: {by: piece, folds: all}
evaluate: {by: group}
model: {features: VC, density: kde, table: [histogram, kde, gmm]}
