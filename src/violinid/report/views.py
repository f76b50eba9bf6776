"""What each view of the fusion attends to, in plain words."""

MEANINGS = {
    "spectra": "the tone from moment to moment, which violin, room and microphone also shape",
    "spectra_by_pitch": "the tone of each pitch once it has spoken: the string, and the bow's place on it",
    "notes": "how notes are played and joined: vibrato, intonation, slides and bowing",
    "notes_by_pitch": "how each pitch is played, which shows fingering, shifts and string crossings",
    "rubato": "the timing of a known piece, against its other performances",
    "timing": "which notes are stretched or hurried, against references that play the same passage",
    "embedding": "the sound, as a pretrained network describes it",
    "contour": "the pitch curve alone, as a network trained on violinists describes it",
}
