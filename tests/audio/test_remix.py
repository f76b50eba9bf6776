import numpy as np
import pytest
import soundfile

from violinid.audio.acoustics import random_hall, rms
from violinid.audio.remix import read_impulse, remixed
from violinid.core.errors import ViolinidError
from violinid.core.remix import Remix

RATE = 16_000
TIME = np.arange(2 * RATE, dtype=np.float32) / RATE
TONE = np.sin(2 * np.pi * 3000 * TIME)


def test_a_remix_is_seeded_and_keeps_length_and_level():
    first, again, other = (remixed(TONE, RATE, Remix(), seed) for seed in (0, 0, 1))
    assert (first.shape, first.dtype) == (TONE.shape, np.float32)
    assert rms(first) == pytest.approx(rms(TONE), rel=1e-3)
    assert np.array_equal(first, again)
    assert not np.allclose(first, other, atol=0.01)


def test_a_users_accompaniment_and_room_are_used(tmp_path):
    soundfile.write(tmp_path / "piano.wav", 0.5 * np.sin(2 * np.pi * 200 * TIME[: RATE // 2]), RATE)
    soundfile.write(tmp_path / "room.wav", np.r_[np.zeros(900), 0.9, np.zeros(3999), 0.5], RATE)
    click = np.r_[np.float32(1), np.zeros(RATE - 1, np.float32)]
    remix = Remix((tmp_path / "piano.wav",), (tmp_path / "room.wav",))
    mixes = [remixed(click, RATE, remix, seed) for seed in range(8)]
    assert {np.abs(np.fft.rfft(mix)).argmax() for mix in mixes} == {200}
    assert {round(float(mix[4000] / mix[0]) * 1.8) for mix in mixes} == {0, 1}  # With the echo and without.


def test_a_silent_impulse_response_is_refused(tmp_path):
    soundfile.write(tmp_path / "room.wav", np.zeros(900), RATE)
    with pytest.raises(ViolinidError, match="silent"):
        read_impulse(tmp_path / "room.wav", RATE)


def test_a_hall_has_the_asked_decay_and_direct_sound():
    impulse = random_hall(RATE, np.random.default_rng(0), 2.0, -6)
    assert 10 * np.log10(impulse[0] ** 2 / np.square(impulse[1:]).sum()) == pytest.approx(-6, abs=0.1)
    early, late = (np.abs(np.fft.rfft(impulse[at : at + 4000]))[25:175] for at in (2000, 2000 + RATE))
    assert 20 * np.log10(rms(late) / rms(early)) == pytest.approx(-30, abs=3)
