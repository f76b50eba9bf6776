import numpy as np

from violinid.data.tracks import WaveTrack, covering
from violinid.networks.registry import build_backbone


def test_a_short_take_is_looped_and_a_long_one_covered_to_its_end():
    backbone = build_backbone("musicnn", {"samples": 10})
    assert WaveTrack({"wave": np.arange(1, 5.0)}, backbone).clip(0).tolist() == [1, 2, 3, 4, 1, 2, 3, 4, 1, 2]
    track = WaveTrack({"wave": np.arange(25.0)}, backbone)
    assert set(np.concatenate([track.clip(at) for at in covering(track)])) == set(range(25))
