"""Double stops, and notes that ring on in a hall. The audio is synthetic."""

import numpy as np
import pytest
from helpers import section_of

from violinid.analysis import pitch, segment
from violinid.audio.acoustics import convolved, random_hall
from violinid.data.synth import RATE, Piece, Player, perform


def played(pitches, seconds, violin=0):
    piece = Piece(np.array(pitches), np.full(len(pitches), seconds))
    return perform(Player(legato=1.0), piece, np.random.default_rng(0), violin)


@pytest.mark.parametrize("interval", [3, 4, 7, 9, 16])
def test_double_stops_keep_their_upper_voice(interval):
    lower = np.array([62, 64, 66, 67])
    below, above = played(lower, 0.6), played(lower + interval, 0.6)
    section = section_of(below.samples + np.float32(0.7) * above.samples)
    middles = np.rint(above.notes.mean(1) * pitch.FRAME_RATE).astype(int)
    np.testing.assert_allclose(section.pitch.midi[middles], lower + interval, atol=0.5)


def test_a_falling_line_in_a_hall_is_no_double_stop():
    take = played([81, 76, 73, 69, 64], 0.6)
    section = section_of(convolved(take.samples, random_hall(RATE, np.random.default_rng(0), 2.0, -3)))
    middles = np.rint(take.notes.mean(1) * pitch.FRAME_RATE).astype(int)
    np.testing.assert_allclose(section.pitch.midi[middles], [81, 76, 73, 69, 64], atol=0.5)


def test_a_long_tail_makes_no_notes(monkeypatch):
    take = played([62, 66, 69, 74, 78, 81], 0.25)
    soft_end = take.samples * np.interp(np.arange(len(take.samples)) / RATE, take.notes[-2], [1, 0.4])
    halls = (random_hall(RATE, np.random.default_rng(seed), 4.0, -8) for seed in range(4))
    tracks = [section_of(convolved(np.pad(soft_end.astype("f4"), (0, 3 * RATE)), hall)).pitch for hall in halls]

    def late_notes():
        return sum(
            (segment.find_notes(track, np.array([[0, 9]]))[:, 0] > take.notes.max() + 0.1).sum() for track in tracks
        )

    assert late_notes() == 0
    monkeypatch.setattr(segment, "TAIL_FALL_DB", np.inf)
    assert late_notes() > 0  # The halls do ring long enough to matter.


def test_a_fading_scale_keeps_its_notes():
    take = played(range(62, 74), 0.3)
    fading = take.samples * np.geomspace(1, 0.01, len(take.samples), dtype=np.float32)
    assert len(section_of(fading).notes) == 12
