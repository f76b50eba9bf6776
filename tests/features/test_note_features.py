import librosa
import numpy as np
import pytest
from helpers import held_note, section_of

from violinid.audio import decode
from violinid.data.synth import RATE
from violinid.features.timbre import timbre_frames
from violinid.features.vibrato import Vibrato


@pytest.mark.parametrize("midi", [55, 60, 67, 76, 84, 93, 100])  # G3 to E7.
@pytest.mark.parametrize(("rate", "extent"), [(5.0, 15), (6.0, 42), (7.5, 28)])
def test_vibrato_is_recovered(midi, rate, extent):
    ((found_extent, found_rate, _, _),) = Vibrato()(
        section_of(held_note(midi, vibrato_hz=rate, vibrato_cents=extent).samples)
    )["vibrato"]
    assert found_rate == pytest.approx(rate, rel=0.03)
    assert found_extent == pytest.approx(extent, rel=0.10)


def test_a_plain_note_has_no_vibrato():
    section = section_of(held_note(69, vibrato_cents=0).samples)
    assert (len(section.notes), len(Vibrato()(section)["vibrato"])) == (1, 0)


def test_timbre_agrees_with_librosa():
    samples = decode.resample(held_note(64).samples, RATE, 44_100)
    samples += np.float32(1e-3) * np.random.default_rng(0).standard_normal(len(samples), np.float32)
    audio = {"y": samples, "sr": 44_100}
    feature = librosa.feature
    expected = [
        feature.spectral_centroid(**audio),
        feature.spectral_bandwidth(**audio),
        feature.spectral_contrast(**audio),
        feature.mfcc(**audio, n_mfcc=13),
        feature.rms(y=samples),
        feature.zero_crossing_rate(samples),
    ]
    ours, theirs = timbre_frames(samples)[3:-3], np.vstack(expected).T[3:-3]
    np.testing.assert_array_less(np.percentile(np.abs(ours - theirs), 95, axis=0), 0.02 * theirs.std(0))
