import tracemalloc

import numpy as np
import pytest
from helpers import section_of

from violinid.analysis import matching
from violinid.analysis.align import align
from violinid.analysis.timing import Timing
from violinid.core.take import Take
from violinid.data.synth import Piece, Player, perform
from violinid.features.profiles import Profiles


@pytest.mark.parametrize("seed", [0, 1])
def test_performances_are_aligned_and_a_skipped_passage_is_left_out(seed):
    rng = np.random.default_rng(seed)
    piece = Piece.compose(70, rng, beat=0.35)
    everything, skipping = np.arange(70), np.r_[:25, 45:70]
    played, audio = [], []
    for number, (player, notes) in enumerate(zip(Player.cast(4, rng), [everything] * 3 + [skipping], strict=True)):
        performance = perform(player, Piece(piece.pitches[notes], piece.seconds[notes]), rng, number, number)
        played.append(np.full(70, np.nan))
        played[-1][notes] = performance.notes[:, 0]
        audio.append((Take(f"{number}.wav", piece="p"), Profiles()(section_of(performance.samples))))
    reference = Timing.learn(audio, strict=True).references["p"]
    template = next(
        truth
        for truth, (_, features) in zip(played, audio, strict=True)
        if np.array_equal(features["onsets"], reference.template)
    )
    stands_for = np.abs(reference.template[:, None] - template).argmin(0)
    aligned = np.array([reference.matched(*each)[stands_for] for each in audio])
    share = np.mean((np.abs(aligned - played) <= 0.05)[np.isfinite(played)])
    print(f"aligned within 50 ms: {share:.3f}")
    assert share >= 0.9
    assert np.isnan(aligned[3, 27:43]).all()
    assert np.abs(np.diff(reference.timed(reference.matched(*audio[3])).deviation)).max() < 1


def two_performances(notes, rng):
    """Onsets and profiles of a piece, and of a performance of it that skips a tenth and misses other notes."""
    profiles = np.eye(30, dtype=np.float32)[rng.integers(30, size=notes)]
    onsets, played = rng.uniform(0.1, 0.5, notes).cumsum(), rng.random(notes) > 0.03
    played[notes // 2 :][: notes // 10] = False
    return onsets, profiles, 1.1 * onsets[played], profiles[played]


def test_the_matching_is_the_same_however_little_of_the_table_is_held(monkeypatch):
    performances = two_performances(250, np.random.default_rng(0))
    whole = align(*performances)
    monkeypatch.setattr(matching, "ROWS_AT_ONCE", 7)
    monkeypatch.setattr(matching, "CHECKPOINTS", 3)
    np.testing.assert_array_equal(align(*performances), whole)
    assert np.mean(np.isclose(whole, 1.1 * performances[0])) > 0.8


def test_the_memory_of_an_alignment_grows_with_the_notes_and_not_their_square():
    peaks = []
    for notes in (100, 1_500, 6_000):  # The first compiles.
        performances = two_performances(notes, np.random.default_rng(0))
        tracemalloc.start()
        assert np.isfinite(align(*performances)).mean() > 0.8
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 5 * peaks[1]
