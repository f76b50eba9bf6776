from types import SimpleNamespace

import numpy as np
import torch

from violinid.training.curve_effects import hurry, retrack, reverberate, transpose
from violinid.training.curve_objectives import evened_crops, paired_crops
from violinid.training.sampler import LabelledTracks

NOTES = torch.tensor([60.0, 64, 67, 0, 0, 72, 71, 69]).repeat_interleave(50).expand(200, -1)


def changes(curves):
    return (curves.diff().abs() > 0.5).sum(1)


def test_another_tracker_keeps_the_notes_and_the_pauses():
    torch.manual_seed(0)
    changed = retrack(NOTES)
    assert torch.equal(changed > 0, NOTES > 0)
    assert ((changed - NOTES).abs() < 0.2).float().mean() > 0.98
    assert (changed.diff() != 0).any(1).float().mean() > 0.5
    assert 0.5 < ((changed - NOTES)[:, :45].std(1) > 0).float().mean() < 0.8


def test_a_room_only_prolongs_notes():
    torch.manual_seed(0)
    changed = reverberate(NOTES)
    moved = changed != NOTES
    assert torch.equal(changed[moved], NOTES.roll(30, 1)[moved])
    assert moved[:, 50:58].any()
    assert not moved[:, 58:100].any()
    assert moved[:, 165].any()


def test_transposing_keeps_the_intonation():
    torch.manual_seed(0)
    shifts = (transpose(NOTES) - NOTES)[NOTES > 0].view(200, -1)
    assert shifts.std(1).max() < 1e-4
    assert (shifts - shifts.round()).abs().max() < 0.1
    assert set(shifts.round().unique().tolist()) == set(range(-2, 10))


def test_hurrying_plays_the_same_notes_faster():
    torch.manual_seed(0)
    assert torch.equal(hurry(NOTES, share=0), NOTES)
    hurried = hurry(NOTES, share=1)
    assert (changes(hurried) > 3 * changes(NOTES)).all()
    assert hurried[0].unique_consecutive()[:7].tolist() == [60, 64, 67, 0, 72, 71, 69]


def test_crops_favour_players_who_have_little_and_pair_the_same_passage():
    tracks = [SimpleNamespace(positions=length) for length in (1000, 2000, 1000, 500)]
    data = LabelledTracks(tracks, np.array([0, 1, 0, 1]), np.array([0, 0, 1, -1]))
    counts, rng = np.array([900, 100, 900, 100]), np.random.default_rng(0)
    drawn, _ = evened_crops(data, counts, rng)
    assert len(drawn) == 2000
    assert 0.26 < np.mean(data.targets[drawn] == 1) < 0.33
    drawn, positions = (each.reshape(-1, 2) for each in paired_crops(data, counts, rng))
    assert set(map(tuple, drawn.tolist())) == {(0, 1), (1, 0), (2, 2), (3, 3)}
    first = drawn[:, 0] == 0
    assert np.array_equal(positions[first, 1], 2 * positions[first, 0])
