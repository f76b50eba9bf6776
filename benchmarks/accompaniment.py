"""The violin under an accompaniment: python benchmarks/accompaniment.py DATA OUT [--only TEST...]

DATA holds glazunov, cnsm_scales, accompaniment, rooms and not_solo_violin. The accompanied audio is mixed here from
real recordings, at a ratio of RMS levels, and then convolved with a real hall. No shipped weights were trained on any
of it. Finished runs in OUT are reused.
"""

import argparse
import csv
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

import violinid
from violinid.allocator import keep_pages
from violinid.analysis import pitch
from violinid.analysis.section import Preparation, Section, cut
from violinid.audio import decode
from violinid.audio.acoustics import at_level, convolved
from violinid.audio.dsp import inside
from violinid.audio.remix import excerpt, read_impulse
from violinid.core.confusion import confusion, summary
from violinid.core.parallel import cores, threaded
from violinid.core.take import Take
from violinid.inference.extraction import AudioInput, extract_all
from violinid.methods.abilities import HasParts
from violinid.methods.windows import Statistics

RATE = 44_100
HELD_OUT = "klimke"
BACKINGS = {"piano": "accompaniment/maestro_*", "orchestra": "not_solo_violin/*orchestra.ogg"}


@dataclass(frozen=True)
class Condition:
    backing: str | None = None
    decibels: float = 0.0
    hall: bool = False

    def mixed(self, violin: np.ndarray, number: int) -> tuple[np.ndarray, np.ndarray]:
        """The mixture, and the violin's part of it. Takes go through the backings and the halls in turn."""
        mixture = violin
        if self.backing:
            files = sorted(OPTIONS.data.glob(BACKINGS[self.backing]))
            backing = excerpt(files[number % len(files)], len(violin), RATE, np.random.default_rng(number))
            mixture = violin + at_level(backing, violin, self.decibels)
        if self.hall:
            halls = sorted((OPTIONS.data / "rooms").iterdir())
            impulse = read_impulse(halls[(number + number // 12) % len(halls)], RATE)
            return convolved(mixture, impulse), convolved(violin, impulse)
        return mixture, violin


CONDITIONS = {
    "clean": Condition(),
    "a hall": Condition(hall=True),
    "piano at equal level": Condition("piano"),
    "a hall, and piano at equal level": Condition("piano", hall=True),
    "a hall, and piano 3 dB down": Condition("piano", -3, True),
    "orchestra at equal level": Condition("orchestra"),
}
IDENTIFIED = ("clean", "piano at equal level", "a hall, and piano 3 dB down")
RUNS = {
    "fusion": {"default": {}, "remixing": {"remix": {"copies": 1}}},
    "musicnn": {
        "neither": {"data": {"separate": False}},
        "separation": {},
        "remixing": {"data": {"separate": False}, "remix": {"copies": 1}},
        "both": {"remix": {"copies": 1}},
    },
}


def read(name: str | Path) -> np.ndarray:
    return decode.read(OPTIONS.data / name, RATE)


def sections_of(samples: np.ndarray) -> Iterator[Section]:
    return cut([samples], RATE, Take(None), Preparation())


def si_sdr(estimate: np.ndarray, truth: np.ndarray) -> float:
    target = truth * (estimate @ truth) / (truth @ truth)
    return float(10 * np.log10(target @ target / np.square(estimate - target).sum()))


def judged(clean: np.ndarray, mixture: np.ndarray, violin: np.ndarray) -> list[float]:
    """Of the clean take's loud voiced frames: how many, how many are kept, and how many have their pitch; and the dB
    of SI-SDR that `violinid separate` gains, which is 0 where it finds no violin and writes nothing."""
    (section,), truth = sections_of(mixture), pitch.track_pitch(decode.resample(clean, RATE, pitch.RATE))
    loud = np.flatnonzero(truth.voiced & (truth.level > np.percentile(truth.level, 90) - 20))
    separated = section.stems()[0] if len(section.kept) else mixture
    gain = np.nan if np.array_equal(mixture, violin) else si_sdr(separated, violin) - si_sdr(mixture, violin)
    right = np.abs(section.pitch.midi - truth.midi)[loud] < 0.5
    return [len(loud), inside(loud / pitch.FRAME_RATE, section.kept).sum(), right.sum(), gain]


def show(name: str, rows: Sequence[list[float]]) -> None:
    frames, kept, right, gain = np.mean(rows, axis=0)
    gained = f", gain {gain:.1f} dB" if np.isfinite(gain) else ""
    print(f"{name}: kept {kept / frames:.3f}, pitch {right / frames:.2f}{gained}")


def mixtures() -> None:
    takes = [read(path) for path in sorted((OPTIONS.data / "glazunov").glob("*.flac"))]
    for name, condition in CONDITIONS.items():
        if condition.decibels == 0:
            show(name, [judged(take, *condition.mixed(take, number)) for number, take in enumerate(takes)])
    violin, piano = (read(f"accompaniment/brahms_{name}.flac") for name in ("violin", "piano"))
    show("the Brahms violin with its piano", [judged(violin, violin + piano, violin)])


def others() -> None:
    alone = {"horn": "accompaniment/*horn.flac", "trumpet": "*/trumpet.ogg", "speech": "*/speech.ogg"}
    for name, pattern in (BACKINGS | {"piano stems": "accompaniment/*piano.flac"} | alone).items():
        found = [section for path in OPTIONS.data.glob(pattern) for section in sections_of(read(path))]
        kept = sum(np.diff(section.kept).sum() for section in found) / sum(section.seconds for section in found)
        print(f"{name} alone: kept {kept:.3f}")


def scales() -> None:
    """Clean solo takes should lose nothing, and be left as they are."""
    frames = kept = changed = 0
    paths = sorted((OPTIONS.data / "cnsm_scales").glob("*/*.flac"))
    for path in paths:
        (section,) = cut([decode.read(path, pitch.RATE)], pitch.RATE, Take(None), Preparation())
        loud = np.flatnonzero(section.pitch.level > np.percentile(section.pitch.level, 90) - 20) / pitch.FRAME_RATE
        frames, kept = frames + len(loud), kept + inside(loud, section.kept).sum()
        changed += not np.array_equal(section.at(pitch.RATE), section.mixture(pitch.RATE))
    print(f"the scales: kept {kept / frames:.4f}; separation touched {changed} of {len(paths)} takes")


def _identified(model_name: str) -> None:
    """Trained on the clean scales of two violins, and tested on the mixed takes of the third."""
    folder = OPTIONS.data / "cnsm_scales"
    rows = list(csv.DictReader((folder / "manifest.csv").read_text().splitlines()))
    train, test = ([row for row in rows if (row["instrument"] == HELD_OUT) == held] for held in (False, True))
    manifest = OPTIONS.out / "two_violins.csv"
    manifest.write_text("path,performer\n" + "".join(f"{folder / row['path']},{row['performer']}\n" for row in train))
    for title, changes in RUNS[model_name].items():
        out = OPTIONS.out / f"{model_name} {title}"
        options = {"model": model_name, "split": {"folds": 1}} | changes
        if model_name != "fusion":
            options["training"] = {"tune": "head"}
        if not (out / "model.ckpt").exists():
            violinid.finetune({"path": manifest} | options.pop("data", {}), out=out, **options)
        model = violinid.load(out)
        identifier, truth = model.identifier, np.array([model.classes.index(row["performer"]) for row in test])
        for name in IDENTIFIED:
            mixed = (CONDITIONS[name].mixed(read(folder / row["path"]), number)[0] for number, row in enumerate(test))
            inputs = (AudioInput.from_array(Take(None), samples, RATE) for samples in mixed)
            windows = identifier.summarise(extract_all(inputs, model.preparation, identifier.extractors))
            stats = Statistics.stacked([each.stats.total() for each in windows])
            scores = {"all": identifier.scores(stats)}
            scores |= identifier.part_scores(stats) if isinstance(identifier, HasParts) else {}
            matrices = {view: confusion(truth, each.argmax(1), len(model.classes)) for view, each in scores.items()}
            figures = ", ".join(f"{view} {summary(matrix)['macro_f1']:.2f}" for view, matrix in matrices.items())
            print(f"{model_name}, {title}; {name}: {figures}", flush=True)


def fusion() -> None:
    _identified("fusion")


def musicnn() -> None:
    _identified("musicnn")


def speed() -> None:
    """Of tracking, detection and separation on audio that is accompanied throughout, and the command's peak memory."""
    takes = np.concatenate([read(path) for path in sorted((OPTIONS.data / "glazunov").glob("*.flac"))])
    mixture = CONDITIONS["piano at equal level"].mixed(np.resize(takes, 120 * RATE), 0)[0]
    next(sections_of(mixture[: 5 * RATE])).stems()  # Loads the weights and the compiled loops.
    start, cpu = time.perf_counter(), time.process_time()
    work = threaded(lambda section: len(section.stems()[0]), cut([mixture] * 10, RATE, Take(None), Preparation()))
    seconds = sum(work) / RATE
    wall, cpu = time.perf_counter() - start, time.process_time() - cpu
    print(f"{seconds / wall:.0f} times real time on {cores()} cores; {seconds / cpu:.0f} s of audio a second of CPU")
    for minutes in (16, 32):
        path = OPTIONS.out / "long.flac"
        with soundfile.SoundFile(path, "w", RATE, 1) as file:
            for _ in range(minutes // 2):
                file.write(mixture)
        # A process of its own, which reports its high-water mark. Linux only.
        script = "from violinid.cli.main import main\ntry: main()\nfinally: print(open('/proc/self/status').read())"
        command = [sys.executable, "-c", script, "separate", path, "--out", OPTIONS.out]
        status = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        print(f"violinid separate, {minutes} minutes: {int(status.split('VmHWM:')[1].split()[0]) / 1000:.0f} MB")
        for made in OPTIONS.out.glob("long.*"):
            made.unlink()


TESTS = {test.__name__: test for test in (mixtures, others, scales, fusion, musicnn, speed)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=lambda path: Path(path).resolve())
    parser.add_argument("out", type=Path)
    parser.add_argument("--only", nargs="+", choices=TESTS, default=list(TESTS))
    OPTIONS = parser.parse_args()
    OPTIONS.out.mkdir(parents=True, exist_ok=True)
    keep_pages()
    for chosen in OPTIONS.only:
        TESTS[chosen]()
