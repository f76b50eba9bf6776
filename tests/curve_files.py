"""Synthetic pitch curves, as files."""

import numpy as np
import symusic

from violinid.analysis.pitch import hz

VIBRATOS = {"ann": (5.0, 0.35), "bo": (7.0, 0.15)}  # Hz and semitones.


def write_curve(path, player, seed, notes=24):
    rng, times = np.random.default_rng(seed), np.arange(60 * notes) / 100
    rate, width = VIBRATOS[player]
    midi = np.repeat(55 + 2 * rng.permutation(notes), 60) + width * np.sin(2 * np.pi * rate * times + rng.random())
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, np.column_stack([times, hz(midi + rng.normal(0, 0.01, len(midi)))]), "%.3f", ",")
    return path


def write_midi(path, *tracks):
    """Each track is notes (seconds, length, pitch), bends (seconds, value) and controls (number, value)."""
    score = symusic.Score(500)  # At the default tempo, a tick is a millisecond.
    for notes, bends, controls in tracks:
        track = symusic.Track()
        track.notes.extend([symusic.Note(round(1e3 * at), round(1e3 * held), pitch, 80) for at, held, pitch in notes])
        track.pitch_bends.extend([symusic.PitchBend(round(1e3 * at), round(value)) for at, value in bends])
        track.controls.extend([symusic.ControlChange(tick, *each) for tick, each in enumerate(controls)])
        score.tracks.append(track)
    score.dump_midi(path)
    return path
