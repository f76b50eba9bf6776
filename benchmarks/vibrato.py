"""The note table's vibrato against synthetic truth, dry and in real rooms, and against pYIN on real notes.

python benchmarks/vibrato.py DATA      (DATA holds rooms/, glazunov/ and cnsm_scales/)
"""

import sys
from itertools import product
from pathlib import Path

import librosa
import numpy as np
from scipy.signal import detrend, fftconvolve

import violinid
from violinid.audio import decode
from violinid.data.synth import RATE, Piece, Player, perform

RATES, EXTENTS = (4.5, 5.4, 6.3, 7.1, 8.0), (0, 8, 15, 30, 50)
LONG_SECONDS = 0.6


def synthetic(data: Path) -> None:
    rng = np.random.default_rng(11)
    played = [
        (rate, extent, perform(Player(rate, extent), Piece.compose(8, rng, 55 + number % 16, 0.9), rng, number).samples)
        for number, (rate, extent) in enumerate(product(RATES, EXTENTS))
    ]
    rooms = {"dry": np.ones(1)} | {path.stem: decode.read(path, RATE) for path in sorted(data.glob("rooms/*.flac"))}
    print("| room | notes | given a vibrato | rate error, Hz | extent error | without vibrato, given one |")
    for room, response in rooms.items():
        rows = [
            (rate, extent, note["vibrato_rate_hz"], note["vibrato_extent_cents"])
            for rate, extent, samples in played
            for note in violinid.notes(fftconvolve(samples, response)[: len(samples) + RATE // 2], RATE, keep="sound")
            if note["duration_s"] >= 0.4
        ]
        rate, extent, found_rate, found_extent = np.transpose(rows)
        has, found = extent > 0, np.isfinite(found_rate)
        print(
            f"| {room} | {has.sum()} | {found[has].mean():.0%} | {np.nanmedian(np.abs(found_rate - rate)[has]):.3f} | "
            f"{np.nanmedian(np.abs(found_extent[has] / extent[has] - 1)):.1%} | {found[~has].sum()} of {(~has).sum()} |"
        )


def spectral_peak(hertz: np.ndarray) -> float:
    frames, voiced = np.arange(len(hertz)), np.isfinite(hertz)
    curve = detrend(np.interp(frames, frames[voiced], np.log(hertz[voiced])))
    return 3.5 + np.abs(np.fft.rfft(curve * np.hanning(len(curve)), 10_000))[350:1000].argmax() / 100


def real(data: Path) -> None:
    differences = []
    for path in sorted(data.glob("glazunov/*.flac")):
        samples = decode.read(path, 16_000)
        hertz = librosa.pyin(samples, fmin=190, fmax=700, sr=16_000, frame_length=768, hop_length=160)[0]
        for note in violinid.notes(path):
            own = hertz[round(100 * note["onset_s"]) + 5 : round(100 * note["offset_s"]) - 5]
            if note["duration_s"] >= LONG_SECONDS and np.isfinite(own).mean() > 0.8:
                differences.append(note["vibrato_rate_hz"] - spectral_peak(own))
    middle, most = np.nanpercentile(np.abs(differences), [50, 90])
    print(
        f"glazunov: {np.isfinite(differences).sum()} of {len(differences)} long notes have vibrato. From pYIN's peak: "
        f"median distance {middle:.3f} Hz, nine in ten within {most:.2f}, signed {np.nanmedian(differences):+.3f}"
    )
    scales = np.concatenate([violinid.notes(path) for path in sorted(data.glob("cnsm_scales/**/*.flac"))[::5]])
    long = scales[scales["duration_s"] >= 0.4]
    print(f"cnsm_scales, every fifth take: {np.mean(long['has_vibrato'] == 1):.1%} of {len(long)} notes have vibrato")


if __name__ == "__main__":
    synthetic(Path(sys.argv[1]))
    real(Path(sys.argv[1]))
