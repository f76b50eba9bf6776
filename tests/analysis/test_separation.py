"""The detector and the separator as a section uses them, on synthetic audio that they were not trained on."""

import numpy as np
import pytest
import torch

from violinid.analysis import pitch, separator
from violinid.analysis.section import Preparation, cut
from violinid.analysis.shipped import with_shipped_weights
from violinid.audio import decode
from violinid.audio.accompanist import accompany
from violinid.audio.acoustics import at_level
from violinid.core.take import Take
from violinid.data.synth import RATE, Piece, Player, perform
from violinid.features.waveform import Wave

UNMARKED, WHOLE = Take(None), Take(None, regions=((0.0, 99.0),))


def section(samples, rate=RATE, take=UNMARKED, **preparation):
    return next(cut([samples], rate, take, Preparation(**preparation)))


def error_db(estimate, truth):
    return 10 * np.log10(np.square(estimate - truth).sum() / np.square(truth).sum())


@pytest.fixture(scope="module")
def duet():
    rng = np.random.default_rng(0)
    violin = perform(Player(), Piece.compose(14, rng, lowest=62), rng).samples
    return violin, at_level(accompany(len(violin), RATE, rng), violin, 0)


def test_a_solo_is_left_exactly_as_it_is(duet):
    solo = section(duet[0])
    assert np.diff(solo.kept).sum() > 0.9 * solo.seconds
    assert np.array_equal(solo.at(16_000), section(duet[0], separate=False).at(16_000))


@pytest.mark.parametrize("rate", [8_000, 11_025, 48_000])
def test_an_accompaniment_is_taken_out_at_any_rate(rate, duet):
    violin, backing = (decode.resample(each, RATE, rate) for each in duet)
    mixed = section(violin + backing, rate, WHOLE)
    separated, rest = mixed.stems()
    assert error_db(separated, violin) < -7
    np.testing.assert_allclose(separated + rest, violin + backing, atol=1e-6)


def test_networks_get_the_separated_violin_unless_that_is_turned_off(duet):
    violin, backing = duet
    clean = decode.resample(violin, RATE, 16_000)

    def error(**preparation):
        wave = Wave(16_000)(section(violin + backing, take=WHOLE, normalise=False, **preparation))["wave"]
        return error_db(wave[: len(clean)], clean[: len(wave)])

    assert error() < -7
    assert error(keep="sound", separate=True) < -7
    assert error(separate=False) == error(keep="sound") == pytest.approx(0, abs=0.1)


def test_an_accompaniment_alone_is_no_violin(duet):
    assert not len(section(duet[1]).kept)


def test_the_level_changes_nothing(duet):
    loud, quiet = (section(np.float32(gain) * sum(duet)) for gain in (1, 0.01))
    np.testing.assert_allclose(quiet.kept, loud.kept, atol=0.05)
    assert error_db(100 * quiet.stems()[0], loud.stems()[0]) < -30


def test_chunks_leave_no_seams(duet, monkeypatch):
    samples = decode.resample(sum(duet), RATE, pitch.RATE)
    track = pitch.track_pitch(samples)
    whole = separator.accompaniment_of(samples, track, np.ones(len(track.midi)))
    monkeypatch.setattr(separator, "CHUNK_FRAMES", 70)
    assert error_db(separator.accompaniment_of(samples, track, np.ones(len(track.midi))), whole) < -40


@pytest.mark.parametrize("samples", [1, 159, 700, 1500])
def test_scraps_and_silence_give_finite_stems(samples, duet):
    for audio in (np.zeros(samples, np.float32), sum(duet)[RATE : RATE + samples]):
        violin, rest = section(audio, take=WHOLE).stems()
        np.testing.assert_allclose(violin + rest, audio, atol=1e-6)


def test_loading_the_weights_leaves_the_random_stream_alone():
    state = torch.get_rng_state()
    with_shipped_weights.__wrapped__(separator.Separator, "separator", torch.device("cpu"))
    assert torch.equal(torch.get_rng_state(), state)


def test_the_brahms_violin_is_separated_from_its_piano(real_data):
    violin, piano = (
        decode.read(real_data / f"accompaniment/brahms_{name}.flac", 16_000) for name in ("violin", "piano")
    )
    assert error_db(section(violin + piano, 16_000).stems()[0], violin) < error_db(violin + piano, violin) - 9
