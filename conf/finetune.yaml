defaults:
  - common
  - model: fusion
  - data: demo
  - _self_
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

pretrained: ${model.pretrained}  # none, mtat, msd, jamendo, local/<data> or a file.
refit: true                      # After scoring, fit the saved model on everything.

evaluate:
  by: recording  # Or group: one decision over all of a performer's takes in a test group.

# For networks.
training:
  tune: head_then_all  # all, head, head_then_all, or the number of stages to freeze.
  head_epochs: 40
  head_learning_rate: 3e-3
  epochs: 4
  learning_rate: 1e-4
  cosine: true         # In each phase, the rate falls to 0 along a cosine.
  patience: null
  batch_size: 16
  weight_decay: 1e-4
  sgd_from: []
  sgd_rates: []
  monitor: loss
  vote: mean
  crops_per_track: null
  balance: true
