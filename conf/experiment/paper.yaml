# @package _global_
# Zhao's protocol, to fine-tune what `train.py experiment=paper` pretrained.
defaults:
  - paper_published
  - paper_pretraining
  - _self_
