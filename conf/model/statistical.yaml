name: statistical
method: statistical
pretrained: none
features: 7FF       # A feature, a named set, or several joined by +.
density: histogram  # histogram, kde or gmm.
bins: 24
bandwidth: 1.0      # The KDE's, as a multiple of Scott's rule.
table: []           # Densities under which to score every single feature and set as well.
vibrato:  # Half-cycles outside these limits are discarded.
  cutoff_hz: 15.0
  rate_hz: [2.0, 15.0]
  extent_cents: [9.0, 50.0]  # Half of peak to trough.
