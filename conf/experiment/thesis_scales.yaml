# @package _global_
# Thesis 5.3.1: name the player of a scale, each violin left out in turn.
defaults:
  - override /model: statistical
  - override /data: solo

split: {by: instrument, folds: all}
evaluate: {by: group}
model: {features: MFCC, table: [histogram]}
