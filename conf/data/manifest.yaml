name: manifest
kind: target
path: null          # A CSV manifest or a folder; by default $VIOLINID_DATA/<name>, else data/<name>.
pattern: null       # A folder's layout; by default {performer}/{session}/… or {performer}/*.
label: performer    # The column to predict.
keep: violin        # What counts as playing: violin, sound (all but silence) or all.
tracker: comb       # Or melodia, which needs Essentia.
notes_format: auto  # Or instants, regions or audacity.
album_from_tags: false
