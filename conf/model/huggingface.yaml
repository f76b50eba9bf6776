# An audio encoder from the Hugging Face hub, or from a folder. Needs `pip install transformers`.
defaults:
  - /recipe: tagger
  - _self_

name: huggingface
method: network
pretrained: openai/whisper-tiny
network:
  seconds: 5.0
