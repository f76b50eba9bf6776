import numpy as np
import pytest
import torch
import torchaudio

from violinid.audio.loudness import loudness_gain


@pytest.mark.parametrize("level", [1e-4, 0.1])
def test_loudness_agrees_with_torchaudio_over_pauses_and_quiet_passages(level):
    rng = np.random.default_rng(0)
    tone = np.sin(2 * np.pi * 60 * np.arange(20_000) / 16_000)
    samples = np.r_[rng.normal(0, 1, 30_011), np.zeros(40_000), rng.normal(0, 0.1, 30_000), tone] * level
    samples = samples.astype(np.float32)
    normalised = torch.from_numpy(samples * loudness_gain(samples, 16_000))
    assert float(torchaudio.functional.loudness(normalised[None], 16_000)) == pytest.approx(-23, abs=0.001)
