name: gestures
method: views
pretrained: none
views: {notes: 1, notes_by_pitch: 1, rubato: 1, timing: 0.5}
copies: 0
