# Needs `pip install wandb`.
_target_: pytorch_lightning.loggers.WandbLogger
project: violinid
name: "{fit}"
save_dir: "{folder}"
