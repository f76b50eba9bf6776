"""Training of the violin detector and the separator on rendered scenes."""

from collections.abc import Callable, Iterable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from violinid.analysis import detector, pitch, separator
from violinid.core.hardware import Compute
from violinid.core.parallel import progress
from violinid.data.rendering.scenes import UNSURE, Programme, Scene, mix_scene
from violinid.data.rendering.stems import Stems

Examples = tuple[Tensor, Tensor]
SCENE_FRAMES = 400
CROP_FRAMES = 60  # Of the separator's, which last 20 ms.


def _fit(network: nn.Module, loss: Callable[[], Tensor], steps: int, rate: float, decay: float) -> None:
    """AdamW under one cycle of the learning rate. ``loss`` draws its own batch."""
    optimiser = torch.optim.AdamW(network.parameters(), rate, weight_decay=decay, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, total_steps=steps, pct_start=0.1)
    recent = []
    for step in progress(range(1, steps + 1), type(network).__name__):
        optimiser.zero_grad()
        value = loss()
        value.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        recent.append(value.item())
        if 10 * step % steps < 10:
            print(f"{type(network).__name__}, step {step} of {steps}: loss {np.mean(recent):.3f}", flush=True)
            recent.clear()
    network.eval()


def _labelled(scenes: Iterable[Scene], count: int, label: Callable[[Scene], np.ndarray]) -> Examples:
    features = torch.empty(count, SCENE_FRAMES, detector.FEATURES, dtype=torch.float16)
    labels = torch.empty(count, SCENE_FRAMES, 2, dtype=torch.int8)
    for number, scene in enumerate(progress(scenes, "Mixing", total=count)):
        power = pitch.spectra(scene.mixture)[:SCENE_FRAMES]
        features[number] = torch.from_numpy(detector.detector_features(power, pitch.follow(power)))
        labels[number] = torch.from_numpy(label(scene))
    return features, labels


def detector_examples(stems: Stems, programme: Programme, count: int, rng: np.random.Generator) -> Examples:
    """(scenes, frames, features) in float16, and (scenes, frames, 2) labels: a violin plays; it is accompanied."""
    scenes = (mix_scene(stems, SCENE_FRAMES, programme, rng) for _ in range(count))
    return _labelled(scenes, count, lambda scene: np.column_stack([scene.playing, scene.accompanied]))


def recital_examples(stems: Stems, programme: Programme, count: int, rng: np.random.Generator) -> Examples:
    """As ``detector_examples``, with one label: all but the violin is a piano."""
    scenes = (mix_scene(stems, SCENE_FRAMES, programme, rng) for _ in range(count))
    return _labelled(scenes, count, lambda scene: np.array([scene.recital, UNSURE]))


def train_detector(features: Tensor, labels: Tensor, steps: int) -> detector.Detector:
    """A detector fitted to ``detector_examples``."""
    network = detector.Detector()

    def loss() -> Tensor:
        chosen = torch.randint(len(features), (32,))
        batch, targets = features[chosen].float(), labels[chosen]
        # Real recordings differ from rendered ones in ways unknown, so no feature may be trusted exactly.
        batch = batch + 0.15 * torch.randn_like(batch[:, :1])
        with Compute().autocast():
            logits = network(batch)
        smoothed = targets.clamp(min=0) * 0.98 + 0.01
        return functional.binary_cross_entropy_with_logits(logits.float(), smoothed, (targets != UNSURE).float())

    _fit(network, loss, steps, 4e-3, 0.1)
    return network


def separator_examples(
    stems: Stems, programme: Programme, scenes: int, rng: np.random.Generator
) -> tuple[Tensor, Tensor]:
    """(scenes, 2, samples) mixture and violin in float16, and the (scenes, 2, frames) pitch and salience tracked."""
    audio = torch.empty(scenes, 2, SCENE_FRAMES * pitch.HOP, dtype=torch.float16)
    tracks = torch.empty(scenes, 2, SCENE_FRAMES + 1)
    for number in progress(range(scenes), "Mixing"):
        scene = mix_scene(stems, SCENE_FRAMES, programme, rng)
        track = pitch.track_pitch(scene.mixture)
        audio[number] = torch.from_numpy(np.stack([scene.mixture, scene.violin]))
        tracks[number] = torch.from_numpy(np.stack([track.midi, track.salience]))
    return audio, tracks


def train_separator(audio: Tensor, tracks: Tensor, steps: int) -> separator.Separator:
    """A separator fitted to ``separator_examples``."""
    network = separator.Separator()

    def loss() -> Tensor:
        scenes, starts = torch.randint(len(audio), (8,)), torch.randint(SCENE_FRAMES - 2 * CROP_FRAMES, (8,))
        crops = audio.unfold(2, CROP_FRAMES * separator.HOP, pitch.HOP)[scenes, :, starts].float()
        guide = tracks.unfold(2, 2 * CROP_FRAMES + 1, 1)[scenes, :, starts]
        mixture, violin = (separator.spectrogram(each) for each in crops.unbind(1))
        features = separator.separator_features(mixture, *guide.unbind(1))
        with Compute().autocast():
            mask = network(features)
        mixture, violin = mixture[..., : separator.BINS], violin[..., : separator.BINS]
        mixed, wanted = (each.real.square() + each.imag.square() + 1e-8 for each in (mixture, violin))
        shared = mixture.real * violin.real + mixture.imag * violin.imag
        # The error in dB is what SDR counts. That of compressed magnitudes looks after the weak bins, as timbre needs.
        error = (mask.square() * mixed - 2 * mask * shared + wanted).mean((1, 2)) + 0.02 * mixed.mean((1, 2))
        loud, target = mixed.sqrt().sqrt(), wanted.sqrt().sqrt()
        weak = ((mask + 1e-5).sqrt() * loud - target).square().mean((1, 2)) / loud.square().mean((1, 2))
        return 10 * (error / mixed.mean((1, 2))).log10().mean() + 5 * (weak + 0.01).log10().mean()

    _fit(network, loss, steps, 5e-3, 0.01)
    return network
