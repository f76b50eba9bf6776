import av
import numpy as np
import pytest
import soundfile
import torch
import torchaudio
from helpers import write_noise

from violinid import ViolinidError
from violinid.analysis.section import Preparation, cut
from violinid.audio import decode
from violinid.audio.effects import EFFECTS
from violinid.audio.loudness import loudness_gain
from violinid.core.take import Take
from violinid.data.folder import audio_files
from violinid.data.synth import RATE, Piece, Player, perform
from violinid.data.tracks import WaveTrack, covering
from violinid.features.cache import FeatureCache
from violinid.features.waveform import Wave
from violinid.networks.backbone import build_backbone
from violinid.training.augmentation import augment


def peak_hz(samples, rate):
    return np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples)


def test_every_format_reads(real_data):
    files = audio_files(real_data / "audio_formats")
    assert len(files) == 25
    for path in files:
        samples = decode.read(path, 16_000)
        assert len(samples) > 8_000, path
        if path.name[0].islower() and not path.name.startswith("id3"):
            spectrum = np.abs(np.fft.rfft(samples[4_000:20_000]))
            assert spectrum[600] > 20 * np.median(spectrum), path
            assert len(samples) / 16_000 == pytest.approx(2, abs=0.15), path


@pytest.mark.parametrize(
    "name", ["mp3_44100-2.mp3", "aac_44100-2.m4a", "apple_lossless_44100-2.m4a", "flac_44100-2.flac"]
)
def test_a_crop_is_that_part_of_the_whole(name, real_data):
    path = real_data / "audio_formats" / name
    np.testing.assert_allclose(decode.read(path, 44_100, 0.9, 1.4), decode.read(path, 44_100)[39_690:61_740], atol=5e-3)


def test_a_long_mp3_has_no_seams(tmp_path):
    soundfile.write(tmp_path / "long.mp3", 0.5 * np.sin(np.arange(25 * 16_000) * 0.2), 16_000)
    np.testing.assert_allclose(
        decode.read(tmp_path / "long.mp3", 16_000), soundfile.read(tmp_path / "long.mp3")[0], atol=1e-6
    )


@pytest.mark.parametrize(("tag", "album"), [("Dvořák".encode(), "Dvořák"), (b"Dvo\xf8ak 1", "Dvo\ufffdak 1")])
def test_an_m4a_reads_whatever_bytes_its_tags_hold(tag, album, tmp_path):
    path = tmp_path / "take.m4a"
    tone = np.sin(2 * np.pi * 600 * np.arange(44_100, dtype=np.float32) / 44_100)
    frame = av.AudioFrame.from_ndarray(0.5 * tone[None], "fltp", "mono")
    frame.rate = 44_100
    with av.open(path, "w") as container:
        container.metadata["album"] = "?" * len(tag)
        stream = container.add_stream("aac", frame.rate, layout="mono")
        container.mux([*stream.encode(frame), *stream.encode(None)])
    path.write_bytes(path.read_bytes().replace(b"?" * len(tag), tag))
    assert decode.probe(path).album == album
    assert peak_hz(decode.read(path, 16_000), 16_000) == pytest.approx(600, abs=2)


def test_bad_audio_is_named(tmp_path):
    (tmp_path / "text.wav").write_text("not audio")
    (tmp_path / "empty.m4a").touch()
    soundfile.write(tmp_path / "nan.wav", np.full(100, np.nan), 8000, "FLOAT")
    for name in ("text.wav", "empty.m4a", "nan.wav", "missing.wav"):
        with pytest.raises(ViolinidError, match=name):
            decode.read(tmp_path / name, 16_000)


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


def test_a_short_take_is_looped_and_a_long_one_covered_to_its_end():
    backbone = build_backbone("musicnn", {"samples": 10})
    assert WaveTrack({"wave": np.arange(1, 5.0)}, backbone).clip(0).tolist() == [1, 2, 3, 4, 1, 2, 3, 4, 1, 2]
    track = WaveTrack({"wave": np.arange(25.0)}, backbone)
    assert set(np.concatenate([track.clip(at) for at in covering(track)])) == set(range(25))


def test_the_cache_notices_changes_and_damage_and_otherwise_decodes_once(tmp_path, monkeypatch):
    take, cache = Take(write_noise(tmp_path / "a.wav")), FeatureCache(Preparation("all"))
    first = cache.get([take], [Wave(16_000)])[take]
    original = first["wave"].copy()
    with monkeypatch.context() as patch:
        patch.delattr(decode, "blocks")
        assert np.array_equal(cache.get([take], [Wave(16_000)])[take]["wave"], original)
    with open(f"{first.maps[0].folder}/wave", "wb"):  # noqa: PTH123
        pass
    assert np.array_equal(cache.get([take], [Wave(16_000)])[take]["wave"], original)
    assert len(cache.get([take], [Wave(8_000)])[take]["wave"]) == 8_000
    assert FeatureCache(Preparation("all", False)).get([take], [Wave(16_000)])[take]["wave"].std() == pytest.approx(
        0.1, rel=0.05
    )
    write_noise(take.path, seed=1)
    assert not np.array_equal(cache.get([take], [Wave(16_000)])[take]["wave"], original)


def test_the_cache_checks_the_disk_first(tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda path: type("Usage", (), {"free": 10**6}))
    with pytest.raises(ViolinidError, match="VIOLINID_CACHE"):
        FeatureCache(Preparation()).get([Take(write_noise(tmp_path / "a.wav"))], [Wave(16_000)])


@pytest.mark.parametrize("effect", [*EFFECTS, "tempo"])
def test_augmentation_changes_the_audio_but_not_the_pitch(effect):
    torch.manual_seed(0)
    wave = 0.3 * torch.sin(2 * torch.pi * 440 * torch.arange(16_000) / 16_000).expand(3, -1)
    batch = torch.stack([wave, torch.full_like(wave, 440)], 1)
    changed = augment(batch, 16_000, {effect: 1.0})
    assert not torch.allclose(changed[:, 0], wave, atol=1e-4)
    assert [peak_hz(clip, 16_000) for clip in changed[:, 0]] == pytest.approx([440] * 3, abs=4)
    assert torch.equal(changed[:, 1], batch[:, 1])
    assert torch.equal(augment(wave, 16_000, {effect: 0.0}), wave)


@pytest.mark.parametrize("level", [1e-4, 0.1])
def test_loudness_agrees_with_torchaudio_over_pauses_and_quiet_passages(level):
    rng = np.random.default_rng(0)
    tone = np.sin(2 * np.pi * 60 * np.arange(20_000) / 16_000)
    samples = np.r_[rng.normal(0, 1, 30_011), np.zeros(40_000), rng.normal(0, 0.1, 30_000), tone] * level
    samples = samples.astype(np.float32)
    normalised = torch.from_numpy(samples * loudness_gain(samples, 16_000))
    assert float(torchaudio.functional.loudness(normalised[None], 16_000)) == pytest.approx(-23, abs=0.001)
