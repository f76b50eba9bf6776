# @package _global_
# Zhao's front ends: 128 mels everywhere, 29.1 s for FCN and CRNN, and CREPE at full size.
# `train.py experiment=paper` means this one.
model:
  paper: {mels: 128, long_clip: 465600, crepe: full}
