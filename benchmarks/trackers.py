"""The note analysis beside other pitch trackers: python benchmarks/trackers.py DATA

It needs `pip install librosa swift-f0`. DATA holds bach10_violin and accompaniment. The accompanied audio is mixed
here from real recordings, at a ratio of RMS levels. Each tracker gets one thread and the violin's range.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import librosa
import numpy as np
import torch
import torchcrepe
from swift_f0 import SwiftF0
from threadpoolctl import threadpool_limits

from violinid.allocator import keep_pages
from violinid.analysis.pitch import FRAME_RATE, HOP, RATE, hz
from violinid.analysis.section import Preparation, cut
from violinid.audio import decode
from violinid.audio.acoustics import at_level
from violinid.core.take import Take

LOWEST_HZ, HIGHEST_HZ = 190, 2000  # CREPE ends there.
SWIFT = SwiftF0(threads=1)
Curve = tuple[np.ndarray, np.ndarray]  # Seconds and Hz, with a guess in every frame.


def every_hop(pitch: np.ndarray) -> Curve:
    return np.arange(len(pitch)) / FRAME_RATE, pitch


def ours(samples: np.ndarray) -> Curve:
    (section,) = cut([samples], RATE, Take(None), Preparation())
    assert len(section.notes)  # The time includes detection, separation and the notes.
    return every_hop(hz(section.pitch.midi))


def pyin(samples: np.ndarray) -> Curve:
    settings = {"sr": RATE, "frame_length": 1024, "hop_length": HOP, "fill_na": None}
    return every_hop(librosa.pyin(samples, fmin=LOWEST_HZ, fmax=HIGHEST_HZ, **settings)[0])


def crepe(samples: np.ndarray) -> Curve:
    wave = torch.from_numpy(samples)[None]
    return every_hop(torchcrepe.predict(wave, RATE, HOP, LOWEST_HZ, HIGHEST_HZ, "tiny", batch_size=512)[0].numpy())


def swift(samples: np.ndarray) -> Curve:
    found = SWIFT.detect(samples, RATE, LOWEST_HZ, HIGHEST_HZ)
    return found.timestamps, found.pitch_hz


def within_50_cents(curve: Curve, truth: np.ndarray) -> np.ndarray:
    times, true_hz = truth[truth[:, 1] > 0].T
    nearest = np.rint(np.interp(times, curve[0], np.arange(len(curve[0])))).astype(int)
    return np.abs(1200 * np.log2(curve[1][nearest].clip(min=1) / true_hz)) < 50


def measure(tracker: Callable[[np.ndarray], Curve], takes: list[np.ndarray], truths: list[np.ndarray]) -> str:
    tracker(takes[0][: 3 * RATE])
    started = time.process_time()
    curves = list(map(tracker, takes))
    speed = sum(map(len, takes)) / RATE / (time.process_time() - started)
    return f"{np.concatenate(list(map(within_50_cents, curves, truths))).mean():.3f} at {speed:.0f}×"


def main() -> None:
    keep_pages()
    torch.set_num_threads(1)
    data = Path(sys.argv[1])
    stems = sorted(data.glob("bach10_violin/??.flac"))
    violins = [decode.read(stem, RATE) for stem in stems]
    truths = [np.loadtxt(stem.with_suffix(".f0.csv"), delimiter=",") for stem in stems]

    def under(files: list[Path], decibels: float) -> list[np.ndarray]:
        backings = [decode.read(file, RATE) for file in files]
        return [
            violin + at_level(np.resize(backings[number % len(files)], len(violin)), violin, decibels)
            for number, violin in enumerate(violins)
        ]

    conditions = {
        "alone": violins,
        "its winds 6 dB down": under([stem.with_suffix(".accompaniment.flac") for stem in stems], -6),
        "a piano at equal level": under(sorted(data.glob("accompaniment/maestro_*")), 0),
    }
    print(f"| | {' | '.join(conditions)} |\n|{'---|' * (len(conditions) + 1)}")
    trackers = {"violinid's note analysis": ours, "librosa's pYIN": pyin, "torchcrepe, tiny": crepe, "SwiftF0": swift}
    with threadpool_limits(1):
        for name, tracker in trackers.items():
            print(
                f"| {name} | {' | '.join(measure(tracker, each, truths) for each in conditions.values())} |", flush=True
            )


if __name__ == "__main__":
    main()
