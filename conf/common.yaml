seed: 0
resume: null              # A run folder to carry on with.
checkpoints: checkpoints  # Where train.py leaves its result, and where pretrained=local/<data> looks.

split:
  by: null  # A column, recording or clip. By default the first possible of session, album, piece, instrument, recording.
  folds: 1  # 1 holds out about a fifth of the groups; a number; or all.

# The chance that a network's training clip gets each effect.
augment: {room: 0.0, eq: 0.0, noise: 0.0, gain: 0.0, codec: 0.0, accompaniment: 0.0, tempo: 0.0}

trainer:
  accelerator: auto  # auto, cpu or cuda.
  devices: 1         # On each machine. Each takes a whole batch.
  num_nodes: 1
  precision: auto    # bf16 where the hardware has it, else float32.
  workers: null      # Loader processes; by default sized to the machine.
  compile: false     # torch.compile.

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
