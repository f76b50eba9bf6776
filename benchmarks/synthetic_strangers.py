"""Where the constants behind `known` come from: python benchmarks/synthetic_strangers.py

A model learns eight synthetic players from one day. It then hears them and four strangers in new pieces, on days
that differ more and more. On the worst day it should still turn away under 15% of the known players' takes.
"""

import subprocess
import sys
import tempfile
from dataclasses import astuple
from pathlib import Path

import numpy as np
import soundfile

import violinid
from violinid.audio.effects import through_random_channel
from violinid.core.parallel import threaded
from violinid.data.synth import RATE, Piece, Player, perform
from violinid.inference.answers import WEAK_MATCH

KNOWN, STRANGERS, TAKES = 8, 4, 10
# How far each trait drifts, in standard deviations over players. A drifting day has a new tempo, violin and room too.
DRIFT = {"training": 0.0, "same": 0.0, "new": 0.3, "worst": 0.7}
TRAITS = np.array([astuple(player) for player in Player.cast(KNOWN + STRANGERS, np.random.default_rng(5))])


def record(folder: Path, day: str, player: int) -> None:
    rng = np.random.default_rng([list(DRIFT).index(day), player])
    drifted = TRAITS[player] + DRIFT[day] * rng.normal(0, TRAITS.std(0))
    drifted = Player(*drifted.clip(TRAITS.min(0), TRAITS.max(0)))
    beat, violins, channel = 0.4, 0, int(rng.integers(2**31))
    if DRIFT[day]:
        beat, violins = beat * 2 ** rng.uniform(-1, 1), 10
    (folder / day / str(player)).mkdir(parents=True)
    for take in range(TAKES):
        samples = perform(drifted, Piece.compose(24, rng, beat=beat), rng, violins + take % 3, 0).samples
        samples = through_random_channel(samples, RATE, channel) if DRIFT[day] else samples
        soundfile.write(folder / day / str(player) / f"{take}.flac", samples / 2, RATE)


def main(folder: Path) -> None:
    sittings = [(day, player) for day in DRIFT for player in range(KNOWN + STRANGERS * (day != "training"))]
    list(threaded(lambda sitting: record(folder, *sitting), sittings))
    command = ["finetune", folder / "training", "split.folds=5", f"hydra.run.dir={folder / 'run'}"]
    subprocess.run([sys.executable, "-m", "violinid", *command], check=True, stdout=subprocess.DEVNULL)
    model = violinid.load(folder / "run")
    print(f"Strangers are under a likeness of {model.calibration.cases['new_music']['stranger_below']:.3f}.")
    for day in list(DRIFT)[1:]:
        for title, players in (("known players", range(KNOWN)), ("strangers", range(KNOWN, KNOWN + STRANGERS))):
            said = list(model.identify_many(path for each in players for path in (folder / day / str(each)).iterdir()))
            print(
                f"{day} day, {title}: median likeness {np.median([each.likeness or 0 for each in said]):.3f}, "
                f"known: false {np.mean([each.known is False for each in said]):.2f}, "
                f"not familiar {np.mean([not each.familiar for each in said]):.2f}, "
                f"weak match {np.mean([WEAK_MATCH in each.remarks for each in said]):.2f}"
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
