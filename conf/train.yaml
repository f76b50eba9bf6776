defaults:
  - common
  - model: musicnn  # Each network brings its recipe from recipe/.
  - data: demo_tags
  - _self_
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none
