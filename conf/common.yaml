# The other settings and their defaults are in src/violinid/core/settings.py.
hydra:
  run:
    dir: runs/${now:%Y-%m-%d_%H-%M-%S_%f}
  sweep:
    dir: runs/${now:%Y-%m-%d_%H-%M-%S_%f}
  callbacks:
    sweep_notice: {_target_: violinid.cli.runs.SweepNotice}
  output_subdir: null
  job:
    chdir: false
