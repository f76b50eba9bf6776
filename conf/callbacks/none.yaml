# No best checkpoint, early stopping or progress bar: the last epoch's weights are kept.
