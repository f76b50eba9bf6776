"""How cost grows: with the length of a file, the number of files and the size of a corpus. The audio is synthetic."""

import os
import pickle
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from timing import python, violinid

TRACKS = 240_000
INDEX = f"""
import sys, pathlib
from violinid.data.sources import msd
assert sum(len(part.paths) for part in msd.read(pathlib.Path(sys.argv[1]), 0).parts.values()) == {TRACKS}
"""
CACHE = """
import sys, pathlib
from violinid.analysis.section import AS_RECORDED
from violinid.features.cache import FeatureCache
from violinid.core.take import Take
from violinid.features.waveform import Wave
takes = [Take(path) for path in sorted(pathlib.Path(sys.argv[1]).iterdir())]
assert all(len(each["wave"]) for each in FeatureCache(AS_RECORDED).get(takes, [Wave(16000, True)]).values())
"""


def write_long(path: Path, takes: list[Path], hours: int) -> None:
    import numpy as np
    import soundfile

    samples = np.concatenate([soundfile.read(take, dtype="int16")[0] for take in takes])
    rate = soundfile.info(takes[0]).samplerate
    minute = np.resize(samples, 60 * rate)
    with soundfile.SoundFile(path, "w", rate, 1) as file:
        for _ in range(60 * hours):
            file.write(minute)


def _write_msd(root: Path) -> None:
    """Lee's lists, and an empty file for each track."""
    import numpy as np

    tracks = [f"TR{number % 4096:03X}{number:013X}" for number in range(TRACKS)]
    for track in tracks:
        folder = root.joinpath(*track[2:5])
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{track}.mp3").touch()
    lists = {
        "filtered_list_train.cP": tracks[:212_000],
        "filtered_list_test.cP": tracks[212_000:],
        "msd_id_to_tag_vector.cP": {track: np.ones((50, 1)) for track in tracks},
    }
    for name, content in lists.items():
        (root / name).write_bytes(pickle.dumps(content, 2))


def _prepare(out: Path) -> None:
    takes = sorted(out.glob("audio/synth_*/*.flac"))
    for hours in (1, 10):
        write_long(out / f"{hours}.flac", takes, hours)
    for count in (1000, 10_000):
        (out / str(count)).mkdir()
        for number in range(count):
            os.link(takes[number % len(takes)], out / f"{count}/{number}.flac")
    _write_msd(out / "msd")


def measure(options: Namespace) -> Iterator[list[str]]:
    yield ["task", "seconds", "peak GB"]
    with tempfile.TemporaryDirectory() as temporary:
        out = Path(temporary)
        os.environ["VIOLINID_CACHE"] = str(out / "cache")
        finetune = ["finetune", "data=demo", f"data.path={out}/audio", "refit=false"]
        violinid(*finetune, "model=gestures", f"hydra.run.dir={out}/model")
        violinid(*finetune, "model=musicnn", "pretrained=none", "training.epochs=1", f"hydra.run.dir={out}/network")
        python(__file__, out)  # In a process of its own: children would inherit its peak memory.
        yield python("-c", INDEX, out / "msd").row(f"indexing {TRACKS:,} tracks in MSD's layout")
        for count in (1000, 10_000):
            for state in ("cold", "warm"):
                yield python("-c", CACHE, out / str(count)).row(f"caching {count:,} tracks of 8 s, {state}")
        yield violinid("identify", out / "model", out / "1000").row("`identify`, gestures, 1,000 takes of 8 s")
        for name, model in (("gestures", out / "model"), ("musicnn", out / "network")):
            for hours in (1, 10):
                yield violinid("identify", model, out / f"{hours}.flac").row(
                    f"`identify`, {name}, one file of {hours} h"
                )


if __name__ == "__main__":
    import sys

    _prepare(Path(sys.argv[1]))
