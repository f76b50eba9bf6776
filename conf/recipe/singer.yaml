# @package training
# Hsieh et al.: Adam, early stopping on the clips' F1, and a majority vote for each song.
epochs: 1000
batch_size: 100
learning_rate: 1e-4
cosine: false
weight_decay: 0.0
patience: 20
monitor: f1
vote: majority
balance: false
