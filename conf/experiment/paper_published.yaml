# @package _global_
# Zhao's protocol with upstream's front ends, so that it runs from the published weights.
# Recordings are shared between training and test. The paper gives no rate or length; these are ours.
split: {by: clip, folds: 1}
refit: false
training: {tune: all, learning_rate: 1e-4, cosine: false, batch_size: 16, epochs: 100, patience: 10, balance: false}
