import av
import numpy as np
import pytest
import soundfile
from helpers import peak_hz

from violinid import ViolinidError
from violinid.audio import decode
from violinid.data.folder import audio_files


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
    with av.open(tmp_path / "long.mp3") as container:
        at_once = np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])
    assert np.array_equal(decode.read(tmp_path / "long.mp3", 16_000), at_once)
    np.testing.assert_allclose(at_once, soundfile.read(tmp_path / "long.mp3")[0], atol=1e-5)  # Another decoder.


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
