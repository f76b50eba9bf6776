name: vibrato_knn
method: baseline
pretrained: none
features: vibrato
classifier: knn
k: 3
vibrato:  # Half-cycles outside these limits are discarded.
  cutoff_hz: 15.0
  rate_hz: [2.0, 15.0]
  extent_cents: [9.0, 50.0]  # Half of peak to trough.
