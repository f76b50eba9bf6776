# @package training
# Won et al.: Adam, then Nesterov SGD at falling rates, reloading the best weights at each switch.
epochs: 200
batch_size: 16
learning_rate: 1e-4
cosine: false
weight_decay: 1e-4
sgd_from: [80, 100, 120]
sgd_rates: [1e-3, 1e-4, 1e-5]
crops_per_track: 1
balance: false
