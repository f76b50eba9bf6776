"""Each network against the baseline: our own network, run as the original code runs it.

Every side has a process of its own, because the allocator is set for a whole process. The sides take turns
step by step, so that a machine that slows down slows them all.
"""

import multiprocessing
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from statistics import geometric_mean

BATCH = 16
EPOCH_SECONDS = 10
TAGGERS = ("fcn", "musicnn", "crnn", "sample_cnn", "short_chunk_cnn", "self_attention", "harmonic_cnn")
SINGER_NETS = ("crnnm", "attention_crnn", "attention_crnn_knn")


class Side:
    def __init__(self, name: str, fast: bool, allocator: bool, precision: str) -> None:
        from violinid.allocator import keep_pages

        if allocator:
            keep_pages()
        import torch

        from violinid.accelerate.swap import accelerate
        from violinid.core.hardware import Compute, pick_device
        from violinid.core.task import Task
        from violinid.networks.network import Network

        self.device, self.fast = pick_device(), fast
        self.compute = Compute(self.device, precision)
        self.network = Network(name, {}, Task([str(tag) for tag in range(50)], multi_label=True)).to(self.device)
        if fast:
            self.compute.tune_gpu()
            accelerate(self.network)
        self.optimiser = torch.optim.Adam(self.network.parameters(), 1e-4, weight_decay=1e-4, fused=fast or None)
        backbone = self.network.backbone
        self.clips = 0.1 * torch.randn(BATCH, *[2] * bool(backbone.melody), backbone.samples)
        self.targets = (torch.rand(BATCH, 50) < 0.1).float()

    def train(self) -> None:
        import torch

        with self.compute.autocast():
            logits = self.network.train()(self.clips.to(self.device))
        self.optimiser.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(logits, self.targets.to(self.device)).backward()
        self.optimiser.step()
        next(self.network.parameters()).flatten()[0].item()  # Waits for a GPU.

    def infer(self) -> None:
        import torch

        from violinid.networks.batches import infer

        if self.fast:
            infer(self.network.eval(), self.clips.numpy(), self.compute)
        else:
            with torch.no_grad():
                self.network.eval()(self.clips.to(self.device)).cpu()

    def through_lightning(self, steps: int) -> tuple[float, float]:
        """Seconds a batch in a whole training epoch, with its loading and saving, and in a whole test."""
        import numpy as np

        from violinid.data.tracks import WaveTrack
        from violinid.runs.config import KINDS, compose, parse_settings
        from violinid.training.fitting import Fitter
        from violinid.training.sampler import LabelledTracks

        backbone = self.network.backbone
        with tempfile.TemporaryDirectory() as folder:
            wave = np.memmap(Path(folder, "wave"), np.int16, "w+", shape=BATCH * backbone.samples)
            wave[:] = np.random.default_rng(0).integers(-3000, 3000, len(wave))
            tracks = [WaveTrack({"wave": wave, "melody": np.full(100, 440, np.float32)}, backbone)] * steps
            data = LabelledTracks(tracks, np.resize(self.targets.numpy() > 0, (steps, 50)), checksum=0)
            recipe = {"training.epochs": 1, "training.batch_size": BATCH, "training.crops_per_track": None}
            settings = parse_settings(compose("train", {}, recipe), KINDS["train"])
            fitter = Fitter(settings, self.compute, Path(folder))
            fitter.test(self.network, LabelledTracks(tracks[:1], data.targets[:1]))  # Lightning's late imports.
            started = time.perf_counter()
            fitter.fit("benchmark", self.network, data, None, settings.training)
            trained = time.perf_counter()
            fitter.test(self.network, data)
            return (trained - started) / steps, (time.perf_counter() - trained) / steps


_side: Side


def _start(*arguments: object) -> None:
    global _side
    _side = Side(*arguments)


def _timed(step: str) -> float:
    started = time.perf_counter()
    getattr(_side, step)()
    return time.perf_counter() - started


def _through_lightning(steps: int) -> tuple[float, float]:
    return _side.through_lightning(steps)


def _hardware() -> tuple[str, bool]:
    from violinid.core.hardware import device_name, has_bf16, pick_device

    device = pick_device()
    return device_name(device), has_bf16(device)


def _process(*side: object) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start if side else None, side)


def _ratios(name: str, rounds: int, bf16: bool) -> dict[str, list[float]]:
    sides = {"baseline": (False, False, "float32"), "allocator": (False, True, "float32"), "fast": (True, True, "auto")}
    if bf16:
        sides["float32"] = (True, True, "float32")
    figures = {}
    with ExitStack() as stack:
        processes = {side: stack.enter_context(_process(name, *arguments)) for side, arguments in sides.items()}
        for step in ("infer", "train"):
            laps = [
                {side: each.submit(_timed, step).result() for side, each in processes.items()}
                for _ in range(rounds + 1)
            ]
            best = {side: min(lap[side] for lap in laps[1:]) for side in sides}  # The first lap warms up.
            fast = best["fast"]
            figures[step] = [
                BATCH / fast,
                best["baseline"] / fast,
                best["allocator"] / fast,
                best["baseline"] / best.get("float32", fast),
            ]
        for side in sides.keys() - {"fast"}:
            processes[side].shutdown()
        steps = max(round(EPOCH_SECONDS / fast), 3)
        for step, seconds in zip(
            ("train", "infer"), processes["fast"].submit(_through_lightning, steps).result(), strict=True
        ):
            figures[step].append(BATCH / seconds / figures[step][0])
    return figures


def _cells(figures: dict[str, list[float]]) -> list[str]:
    forms = ("{:.1f}", "{:.2f}×", "{:.2f}×", "{:.2f}×", "{:.0%}")
    return [form.format(value) for step in ("train", "infer") for form, value in zip(forms, figures[step], strict=True)]


def measure(options: Namespace) -> Iterator[list[str]]:
    with _process() as process:
        device, bf16 = process.submit(_hardware).result()
    columns = ("clips/s", "over baseline", "allocator on both", "float32 alone", "through Lightning")
    yield [
        f"{device}, {'bf16' if bf16 else 'no bf16'}",
        f"training: {columns[0]}",
        *columns[1:],
        f"inference: {columns[0]}",
        *columns[1:],
    ]
    measured = {}
    for name in options.only or TAGGERS + SINGER_NETS:
        measured[name] = _ratios(name, options.rounds, bf16)
        yield [name, *_cells(measured[name])]
    if taggers := [measured[name] for name in TAGGERS if name in measured]:
        means = {
            step: [geometric_mean(column) for column in zip(*(each[step] for each in taggers), strict=True)]
            for step in ("train", "infer")
        }
        yield [f"geometric mean of {len(taggers)} taggers", *_cells(means)]
