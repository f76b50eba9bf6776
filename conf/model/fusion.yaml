name: fusion
method: views
# The synthetic demo needs no download, so it goes without the embedding.
pretrained: ${oc.select:data.fusion_pretrained,jamendo}
backbone: musicnn  # The network behind the embedding view.
# Weights; 0 leaves a view out. A tagger's embedding follows the room and the day more than the other views of the sound.
views: {spectra: 1, spectra_by_pitch: 1, notes: 1, notes_by_pitch: 1, rubato: 1, timing: 0.5, contour: 2, embedding: 0.5}
# Training copies of each take, through a random room, EQ, noise and codec. By default 2, and 1 from 100 takes on.
copies: null
contour:
  pretrained: etudes       # Its weights: those in the package, local/<data>, a file, or none for random ones.
  tune_from_minutes: null  # Tune the network on the players if the median one has this much training material.
