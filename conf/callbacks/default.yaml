# Lightning's own. Add another as callbacks.NAME._target_=…, or leave one out with callbacks.NAME=null.
best:  # The run fills in dirpath, monitor and mode.
  _target_: pytorch_lightning.callbacks.ModelCheckpoint
  filename: best
  save_weights_only: true
  enable_version_counter: false
early_stopping:  # The run fills in monitor, mode and training.patience. With no patience it is left out.
  _target_: pytorch_lightning.callbacks.EarlyStopping
progress_bar:  # Shown only on a terminal.
  _target_: pytorch_lightning.callbacks.TQDMProgressBar
