"""Pitch, segmentation, the thesis's features, alignment and the violin detector."""

import numpy as np
import pytest
from helpers import STEMS, held_note, section_of

from violinid.analysis import pitch
from violinid.analysis.crepe import crepe_pitch
from violinid.analysis.section import Preparation, sections
from violinid.audio import decode
from violinid.core.hardware import Compute
from violinid.core.take import Take
from violinid.data.synth import RATE, Piece, Player, perform


def test_slurs_and_repeated_notes_are_separate_notes():
    rng = np.random.default_rng(0)
    played = perform(Player(legato=0.97), Piece(np.array([69, 69, 69, 76, 76]), np.full(5, 0.5)), rng)
    np.testing.assert_allclose(section_of(played.samples).notes[:, 0], played.notes[:, 0], atol=0.05)
    phase = 2 * np.pi * pitch.hz(np.repeat([69, 70, 72, 71], 4000)).cumsum() / 16_000  # One unbroken bow.
    slurred = sum(np.sin(partial * phase) / partial for partial in range(1, 9)).astype(np.float32)
    np.testing.assert_allclose(section_of(slurred, 16_000).notes[:, 0], [0, 0.25, 0.5, 0.75], atol=0.03)


def test_crepe_finds_the_pitch_repeats_itself_and_leaves_silence_unvoiced():
    samples = np.pad(decode.resample(held_note(69, vibrato_cents=0).samples, RATE, 16_000), (0, 8000))
    found = crepe_pitch(samples, "tiny", Compute())
    assert np.median(found[10:40]) == pytest.approx(440, rel=0.01)
    assert not found[-10:].any()
    assert np.array_equal(found, crepe_pitch(samples, "tiny", Compute()))


@pytest.mark.parametrize(("accompaniment", "least"), [(0, 0.95), (0.5, 0.85)])
def test_pitch_on_bach10(accompaniment, least, real_data):
    right = []
    for stem in STEMS:
        violin, winds = (
            decode.read(real_data / f"bach10_violin/{stem}{part}.flac", 16_000) for part in ("", ".accompaniment")
        )
        track = pitch.track_pitch(violin + winds * accompaniment * violin.std() / winds.std())
        times, hz = np.loadtxt(real_data / f"bach10_violin/{stem}.f0.csv", delimiter=",").T
        frames = np.rint(times[hz > 0] * pitch.FRAME_RATE).astype(int)
        right += list(track.voiced[frames] & (np.abs(track.midi[frames] - pitch.to_midi(hz[hz > 0])) < 0.5))
    print(f"pitch within 50 cents: {np.mean(right):.3f}")
    assert np.mean(right) >= least


def test_onsets_on_bach10(real_data):
    hits = total = 0
    for stem in STEMS:
        found = next(sections(Take(real_data / f"bach10_violin/{stem}.flac"), Preparation())).notes[:, 0]
        true = np.loadtxt(real_data / f"bach10_violin/{stem}.notes.txt")[:, 0]
        hits += (
            np.abs(found[:, None] - true).min(0) <= 0.1
        ).sum()  # True onsets lie over 0.2 s apart, so none shares a hit.
        total += len(found) + len(true)
    print(f"onset F-measure: {2 * hits / total:.3f}")
    assert 2 * hits / total >= 0.8
