_target_: pytorch_lightning.loggers.CSVLogger
save_dir: "{folder}"
name: csv
version: "{fit}"
