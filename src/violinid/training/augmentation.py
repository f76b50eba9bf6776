"""Random changes to a batch of training clips, on its own device."""

from collections.abc import Mapping

import torch
from torch import Tensor

from violinid.audio.effects import EFFECTS, RandomDraws, apply_effects
from violinid.core.errors import require_choice
from violinid.core.hardware import in_float32


def tempo(wave: Tensor, rate: int, draws: RandomDraws) -> Tensor:
    """Repeat or skip grains as long as two vibrato cycles, so that notes change length and vibrato keeps its rate."""
    grain, fade = rate // 3, rate // 100
    place = torch.arange(wave.shape[-1], device=wave.device)
    speed = 2 ** draws.between(-1, 0.6)
    within, number = place % grain, place // grain

    def read(grains: Tensor, offset: Tensor) -> Tensor:
        index = ((grains * grain * speed).long() + offset) % wave.shape[-1]
        return wave.gather(-1, index[:, None].expand_as(wave) if wave.ndim == 3 else index)

    return torch.lerp(
        read(number - 1, within + grain),
        read(number, within),
        (within / fade).clamp(max=1).maximum(number == 0),
    )


def augment(
    batch: Tensor, rate: int, probabilities: Mapping[str, float], generator: torch.Generator | None = None
) -> Tensor:
    """Apply each effect to each clip with its chance. A pitch channel beside the wave follows only the tempo."""
    for name in probabilities:
        require_choice("augment", name, ["tempo", *EFFECTS])
    draws = RandomDraws(batch, generator)
    with in_float32(batch):
        if probabilities.get("tempo"):
            chosen = (draws.between(0, 1) < probabilities["tempo"]).view(-1, *[1] * (batch.ndim - 1))
            batch = torch.where(chosen, tempo(batch, rate, draws), batch)
        wave = apply_effects(batch[:, 0] if batch.ndim == 3 else batch, rate, probabilities, draws)
    return torch.stack([wave, batch[:, 1]], 1) if batch.ndim == 3 else wave
