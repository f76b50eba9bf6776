# @package _global_
# Thesis 5.3.2, the control: name the violin, each player left out in turn. It should fail.
defaults:
  - override /model: statistical
  - override /data: solo

split: {by: performer, folds: all}
evaluate: {by: group}
model: {features: MFCC, table: [histogram]}
data: {label: instrument}
