import pytest
import torch
from helpers import peak_hz

from violinid.audio.effects import EFFECTS
from violinid.training.augmentation import augment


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
