# @package training
# The network is small and starts close to the task, so all of it is tuned at once, at nearly the pretraining's rate.
tune: all
epochs: 8
batch_size: 64
optimizer: AdamW
learning_rate: 3e-3
weight_decay: 0.05
balance: false  # The objective evens out the players as it draws the crops.
