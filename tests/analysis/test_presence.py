import numpy as np
import pytest
from helpers import STEMS, section_of

from violinid.analysis import pitch
from violinid.analysis.section import Preparation, cut
from violinid.audio import decode
from violinid.audio.dsp import inside
from violinid.core.take import Take
from violinid.data.folder import audio_files


@pytest.mark.parametrize("seed", [0, 1])
def test_the_violin_is_found_in_spliced_audio(seed, real_data):
    rng = np.random.default_rng(seed)
    violins = [decode.read(path, 16_000, 5, 45) for path in audio_files(real_data / "bach_solo")]
    for stem in STEMS:
        violin, winds = (
            decode.read(real_data / f"bach10_violin/{stem}{part}.flac", 16_000) for part in ("", ".accompaniment")
        )
        violins.append(violin + winds * rng.choice([0, 0.5, 1]) * violin.std() / winds.std())
    others = [decode.read(path, 16_000) for path in audio_files(real_data / "not_solo_violin")]
    parts = [(part, True) for part in violins] + [
        (piece, False) for part in others for piece in np.array_split(part, len(part) // 400_000 + 1)
    ]
    parts = [parts[index] for index in rng.permutation(len(parts))]
    samples = np.concatenate([part / part.std() * np.float32(rng.uniform(0.02, 0.1)) for part, _ in parts])
    truth = np.concatenate([np.full(len(part), is_violin) for part, is_violin in parts])[::160]
    kept = np.concatenate(
        [section.kept + section.offset for section in cut([samples], 16_000, Take(None), Preparation())]
    )
    found = inside(np.arange(len(truth)) / 100, kept)
    print(f"precision {truth[found].mean():.3f}, recall {found[truth].mean():.3f}")
    assert truth[found].mean() >= 0.9
    assert found[truth].mean() >= 0.9


def test_a_few_seconds_of_speech_between_two_turns_are_left_out(real_data):
    violin = decode.read(real_data / "cnsm_scales/P02/s1_klimke_42.flac", 16_000, 2, 9)
    speech = decode.read(real_data / "not_solo_violin/speech.ogg", 16_000, 1, 5)
    kept = section_of(np.r_[violin, speech * violin.std() / speech.std(), violin], 16_000).kept
    assert not inside(np.arange(7.5, 10.5, 0.01), kept).any()
    assert np.diff(kept).sum() > 13.5


def test_the_playing_in_the_scales_is_kept(real_data):
    kept = []
    for path in audio_files(real_data / "cnsm_scales")[::5]:
        section = section_of(decode.read(path, 16_000), 16_000)
        track = section.pitch
        assert np.array_equal(section.at(16_000), section.mixture(16_000))  # Nothing is separated from a solo.
        playing = np.flatnonzero(track.level > np.percentile(track.level, 90) - 20)  # By level alone.
        kept += list(inside(playing / pitch.FRAME_RATE, section.kept))
    print(f"playing kept: {np.mean(kept):.4f}")
    assert np.mean(kept) >= 0.99


@pytest.mark.parametrize(
    ("pattern", "most"),
    [
        ("maestro_1.flac", 0.05),
        ("*orchestra.ogg", 0.05),
        ("speech.ogg", 0.05),
        ("*horn.flac", 0.2),
        ("trumpet.ogg", 0.2),
    ],
)
def test_other_sounds_are_left_out(pattern, most, real_data):
    found = [section_of(decode.read(path, 16_000), 16_000) for path in real_data.glob(f"*/{pattern}")]
    assert sum(np.diff(each.kept).sum() for each in found) / sum(each.seconds for each in found) <= most
