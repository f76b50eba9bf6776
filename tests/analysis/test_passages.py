import numpy as np
import pytest

from violinid.analysis.passages import Melody, Repertoire


def played(pitches, seed, tuning=0.0):
    rng = np.random.default_rng(seed)
    return Melody(rng.uniform(0.15, 0.35, len(pitches)).cumsum(), pitches + tuning + rng.normal(0, 0.06, len(pitches)))


PIECE, OTHER = np.random.default_rng(0).integers(55, 90, (2, 300))


@pytest.mark.parametrize("tuning", [0, 0.45, -1])
def test_a_cut_a_repeat_and_foreign_bars_are_matched_passage_by_passage(tuning):
    places = np.r_[0:80, 40:80, np.full(50, -1), 200:300]
    take = played(np.where(places < 0, OTHER[: len(places)], PIECE[places]), 1, tuning)
    ((number, match),) = Repertoire([played(PIECE[::-1], 2), played(PIECE, 3)]).matches(take)
    found = np.full(len(places), -1)
    found[match.own] = match.other
    assert (number, match.is_copy) == (1, False)
    assert np.mean(found == places) > 0.97


def test_lost_and_wrong_notes_do_not_break_a_passage():
    rng = np.random.default_rng(1)
    kept = np.flatnonzero(rng.random(300) > 0.1)
    take = played(PIECE[kept] + 12 * (rng.random(len(kept)) < 0.1), 1)
    ((_, match),) = Repertoire([played(PIECE, 2)]).matches(take)
    assert len(match.own) > 0.95 * len(kept)
    assert np.mean(kept[match.own] == match.other) > 0.93


def test_a_shared_bar_is_not_the_same_music():
    quoting = np.r_[OTHER[:100], PIECE[:12], OTHER[100:]]
    table = Repertoire(
        [played(PIECE, 1), played(quoting, 2), played(PIECE[50:70], 3), played(PIECE[:0], 4)]
    ).same_music()
    assert table[0].tolist() == [True, False, True, False]


def test_a_trimmed_copy_is_told_from_a_second_performance():
    take = played(PIECE, 1)
    trimmed = Melody(take.onsets[40:] - 9.1, take.pitches[40:] + 0.002)
    matches = dict(Repertoire([trimmed, played(PIECE, 2)]).matches(take))
    assert (matches[0].is_copy, matches[1].is_copy) == (True, False)
