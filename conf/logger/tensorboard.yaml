# {folder} is the run folder, and {fit} a name such as fold1-head.
_target_: pytorch_lightning.loggers.TensorBoardLogger
save_dir: "{folder}"
name: tensorboard
version: "{fit}"
default_hp_metric: false
