import numpy as np
import pytest

from violinid.analysis.section import Preparation, cut
from violinid.core.take import Take
from violinid.data.synth import RATE, Piece, Player, perform


def playing(samples, keep="violin"):
    (section,) = cut([samples], RATE, Take(None), Preparation(keep))
    return section.playing(16_000)


@pytest.mark.parametrize("keep", ["violin", "sound"])
def test_level_and_silence_make_no_difference(keep):
    rng = np.random.default_rng(0)
    samples = perform(Player(), Piece.compose(8, rng), rng).samples
    padded = np.pad(samples * 0.01, 3 * RATE)
    loud, quiet = playing(samples, keep), playing(padded, keep)
    assert len(quiet) == pytest.approx(len(loud), abs=1600)
    assert quiet.std() == pytest.approx(loud.std(), rel=0.03)
