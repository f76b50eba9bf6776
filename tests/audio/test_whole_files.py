"""A file is read whole or says that it is damaged, whatever its name and its header claim."""

import shutil

import numpy as np
import pytest
import soundfile
from media import RATE, encoded, lag_seconds, with_wav_length

from violinid import ViolinidError
from violinid.audio import decode
from violinid.audio.channels import mono

SOUND = np.convolve(np.random.default_rng(0).normal(0, 0.03, 3 * RATE), np.ones(12), "same").astype(np.float32)
FORMS = {
    "flac": ("flac", "flac"),
    "mp3": ("mp3", "mp3"),
    "aac": ("adts", "aac"),
    "opus": ("ogg", "libopus", 48_000),
    "webm": ("webm", "libopus", 48_000),
    "wv": ("wv", "wavpack"),
    "ts": ("mpegts", "mp2"),
    "wav": ("wav", "pcm_s16le"),
    "aiff": ("aiff", "pcm_s16be"),
    "m4a": ("ipod", "alac"),
}


@pytest.fixture
def write(tmp_path):
    def written(content, name="take"):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return written


def seconds(path):
    samples = decode.read(path, 8000)
    assert decode.probe(path).seconds == pytest.approx(len(samples) / 8000, abs=0.002)
    return len(samples) / 8000


@pytest.mark.parametrize("form", FORMS)
def test_the_content_decides_and_a_crop_is_in_its_place(form, write):
    path = write(encoded(SOUND, *FORMS[form]), "take.wma")
    assert seconds(path) == pytest.approx(3, abs=0.05)
    crop = decode.read(path, 8000, 1.7, 2.2)
    assert len(crop) == 4000
    assert lag_seconds(crop, decode.read(path, 8000), 1.7, 8000) == pytest.approx(0, abs=0.002)


@pytest.mark.parametrize("channels", [1, 2, 10])
@pytest.mark.parametrize(
    ("suffix", "subtype"),
    [("wav", "PCM_U8"), ("wav", "PCM_16"), ("wav", "PCM_24"), ("wav", "FLOAT"), ("flac", "PCM_24")],
)
def test_lossless_files_give_the_mean_of_their_channels_exactly(suffix, subtype, channels, tmp_path):
    path, channels = tmp_path / f"take.{suffix}", min(channels, 2 if suffix == "flac" else 10)
    soundfile.write(path, np.random.default_rng(0).normal(0, 0.1, (11_001, channels)), 1000, subtype)
    expected = soundfile.read(path, dtype="float32", always_2d=True)[0].mean(1)
    np.testing.assert_allclose(decode.read(path, 1000), expected, rtol=0, atol=1e-7 * (channels > 2))
    np.testing.assert_allclose(decode.read(path, 1000, 9.5, 10.5), expected[9500:10_500], rtol=0, atol=1e-7)


@pytest.mark.parametrize("stated", [0, 1, 24_340])
def test_an_unclosed_wav_is_read_to_its_last_byte(stated, write):
    assert seconds(write(with_wav_length(encoded(SOUND, "wav", "pcm_s16le"), stated))) == 3


def test_joined_mp3s_shed_their_tags_and_may_differ_in_rate(write):
    art = b"ID3\3\0\0\0\2\0\0" + np.random.default_rng(0).bytes(2 << 14)
    first, second = (
        art + encoded(*arguments, id3v2_version="0") + b"TAG" + bytes(125)
        for arguments in [(SOUND, "mp3", "mp3"), (np.stack([SOUND[::-1]] * 2), "mp3", "mp3", 32_000)]
    )
    path = write(first + second)
    assert seconds(path) == 6
    both = decode.resample(np.r_[SOUND, SOUND[::-1]], RATE, 8000)
    assert [lag_seconds(decode.read(path, 8000, at, at + 1), both, at, 8000) for at in (2.6, 4)] == [0, 0]


def test_a_join_far_into_an_mp3_loses_and_repeats_nothing(write):
    long = encoded(np.tile(SOUND, 8), "mp3", "mp3", 16_000)
    alone = decode.read(write(long, "alone"), 16_000)
    np.testing.assert_allclose(decode.read(write(long * 2), 16_000), np.tile(alone, 2), atol=1e-5)


@pytest.mark.parametrize("form", ["flac", "opus", "aac", "ts"])
def test_other_joined_files_are_read_whole(form, write):
    path = write(encoded(SOUND, *FORMS[form]) + encoded(SOUND[::-1], *FORMS[form]))
    assert seconds(path) == pytest.approx(6, abs=0.1)
    assert lag_seconds(decode.read(path, 8000, 4, 4.5), decode.read(path, 8000), 4, 8000) == pytest.approx(0, abs=0.002)


def test_a_recorders_pause_is_silence_so_that_labels_stay_in_place(write):
    path = write(encoded(SOUND, "webm", "libopus", 48_000, pause=2, live="1"))
    assert seconds(path) == pytest.approx(5, abs=0.01)
    assert not decode.read(path, 48_000, 2, 3).any()
    late = decode.read(path, 8000, 4, 4.5)
    assert lag_seconds(late, decode.resample(SOUND, RATE, 8000), 2, 8000) == pytest.approx(0, abs=0.002)


@pytest.mark.parametrize("form", ["flac", "mp3", "aac", "opus", "webm", "wv", "ts", "m4a"])
@pytest.mark.parametrize("filler", [bytes, np.random.default_rng(0).bytes])
def test_damage_part_way_is_an_error_and_nothing_is_printed(form, filler, write, capfd):
    content = encoded(SOUND, *FORMS[form])
    at, size = len(content) * 4 // 10, len(content) // 8
    with pytest.raises(ViolinidError, match=r"take is (cut short or )?damaged"):
        decode.read(write(content[:at] + filler(size) + content[at + size :]), 8000)
    assert capfd.readouterr() == ("", "")


def test_one_wrong_bit_in_a_flac_is_found_and_does_not_end_training(write, caplog, monkeypatch):
    monkeypatch.setattr(decode.log, "handlers", [caplog.handler])
    content = bytearray(encoded(SOUND, "flac", "flac"))
    content[len(content) // 2] ^= 16
    with pytest.raises(ViolinidError, match=r"damaged at 1\.[3-7] s"):
        decode.read(write(content), 8000)
    content = bytearray(encoded(SOUND, "ipod", "alac"))
    content[len(content) // 2 : len(content) // 2 + 9000] = bytes(9000)
    path = write(content)
    assert decode.read_or_silence(path, 8000, 0, 4000).any()
    assert not decode.read_or_silence(path, 8000, 8000, 8000).any()
    assert "is damaged at" in caplog.text


@pytest.mark.parametrize("form", ["flac", "mp3", "webm", "wv", "wav", "aiff"])
def test_a_copy_that_broke_off_is_an_error(form, write):
    content = encoded(SOUND, *FORMS[form])
    path = write(content[: len(content) * 6 // 10])
    for use in (lambda: decode.probe(path).seconds, lambda: decode.read(path, 8000)):
        with pytest.raises(ViolinidError, match="cut short"):
            use()


def test_a_flac_whose_header_claims_too_much_is_read_if_it_ends_well(write):
    content = bytearray(encoded(SOUND, "flac", "flac"))
    content[22] = 0xFF  # The count of samples: 27 hours.
    assert seconds(write(content)) == 3


@pytest.mark.parametrize("share", [0.1, 0.93, 0.99])
def test_damage_near_an_end_of_a_flac_is_an_error_too(share, write):
    content = bytearray(encoded(SOUND, "flac", "flac", metadata_header_padding="0"))
    at = round(share * len(content)) if share > 0.5 else content.index(b"\xff\xf8")
    content[at : at + 9000] = bytes(len(content[at : at + 9000]))
    with pytest.raises(ViolinidError, match="damaged"):
        decode.read(write(content), 8000)


def test_a_playlist_leads_nowhere(write):
    write(encoded(SOUND, "wav", "pcm_s16le"), "take.wav")
    assert not decode.is_recording(write(b"ffconcat version 1.0\nfile take.wav\n", "list.txt"))


def test_a_file_is_measured_again_when_it_changes(write):
    assert [seconds(write(encoded(SOUND[: n * RATE], "flac", "flac"))) for n in (1, 2)] == [1, 2]


def test_any_name_reads(write, tmp_path):
    path = write(encoded(SOUND, "flac", "flac"))
    for name in ("caf\udce9.flac", "concat:a|b.flac", "take %d.flac"):
        assert seconds(shutil.copy(path, tmp_path / name)) == 3


@pytest.mark.parametrize("gains", [(1, -1), (-0.6, 1), (0, 1, -1), (1, 1, -1, -1)])
def test_channels_that_cancel_keep_their_sound(gains):
    mixed = mono([SOUND * gain for gain in gains])
    np.testing.assert_allclose(np.abs(mixed), np.abs(SOUND) * np.abs(gains).mean(), atol=1e-6)
