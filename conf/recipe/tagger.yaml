# @package training
# Won et al.: Adam, then Nesterov SGD at falling rates, reloading the best weights at each switch.
epochs: 200
batch_size: 16
learning_rate: 1e-4
weight_decay: 1e-4
sgd_from: [80, 100, 120]
sgd_rates: [1e-3, 1e-4, 1e-5]
patience: null      # Stop after this many epochs without a better validation score.
monitor: loss       # Or f1, by clip.
vote: mean          # Or majority: how a recording's clips are pooled.
crops_per_track: 1  # In each epoch; null takes as many as cover the track.
balance: false      # Weight the loss so that every class counts alike.
