# @package training
# For pitch curves. Validation is too small to choose an epoch by, so the rate simply runs down.
epochs: 16
batch_size: 64
optimizer: AdamW
learning_rate: 4e-3
weight_decay: 0.05
balance: false
objective:
  _target_: violinid.training.curve_objectives.NameThePlayer
