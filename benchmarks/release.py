"""This checkout beside an earlier one: python benchmarks/release.py DATA CHECKOUT [commands] [taggers]

CHECKOUT is a folder such as `git worktree add` makes of commit 345db61. DATA holds cnsm_scales and published. Each
side runs its own code, and they take turns.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

from networks import TAGGERS
from timing import python

STEPS = """
import sys, time, networks
side = networks.Side(sys.argv[1], True, True, "auto")
for line in sys.stdin:
    started = time.perf_counter()
    getattr(side, line.strip())()
    print(time.perf_counter() - started, flush=True)
"""
# The release's Hydra does not start on Python 3.14 unless this check is off.
MAIN = """
import argparse, runpy
argparse.ArgumentParser._check_help = lambda *_: None
runpy.run_module("violinid", run_name="__main__")
"""
# Nor can it read the published weights under torch 2.16, so both sides get them in today's layout.
RESAVE = """
import pathlib, sys, torch
from violinid.core.tensor_files import load_tensors
torch.save(load_tensors(pathlib.Path(sys.argv[1])), sys.argv[2])
"""
ROUNDS = 3


def commands(data: Path, checkouts: list[Path]) -> None:
    scales = data / "cnsm_scales"
    with tempfile.TemporaryDirectory() as temporary:
        python("-c", RESAVE, data / "published/jamendo/musicnn/best_model.pth", weights := f"{temporary}/musicnn.pth")
        settings = [f"pretrained={weights}", "split.folds=all", "hydra.run.dir=RUN"]

        def seconds(number: int, *arguments: object) -> float:
            os.environ |= {"PYTHONPATH": str(checkouts[number] / "src"), "VIOLINID_CACHE": f"{temporary}/cache{number}"}
            return python(
                "-c", MAIN, *(str(each).replace("RUN", f"{temporary}/run{number}") for each in arguments)
            ).seconds

        for title, rounds, arguments in (
            ("finetune, cold cache", 1, ["finetune", scales / "manifest.csv", *settings]),
            ("identify, all takes", ROUNDS, ["identify", "RUN/model.ckpt", scales]),
            ("identify, one take", ROUNDS, ["identify", "RUN/model.ckpt", scales / "P02/s1_klimke_42.flac"]),
        ):
            laps = [[seconds(number, *arguments) for number in (0, 1)] for _ in range(rounds)]
            new, old = map(min, zip(*laps, strict=True))
            print(f"{title}: {new:.1f} s against {old:.1f} s, {old / new:.2f} times the speed", flush=True)


def taggers(data: Path, checkouts: list[Path]) -> None:
    def seconds(side: subprocess.Popen, step: str) -> float:
        print(step, file=side.stdin, flush=True)
        return float(side.stdout.readline())

    ratios = {"infer": [], "train": []}
    for name in TAGGERS:
        sides = [
            subprocess.Popen(
                [sys.executable, "-c", STEPS, name],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                cwd=checkout / "benchmarks",
                env=os.environ | {"PYTHONPATH": str(checkout / "src")},
            )
            for checkout in checkouts
        ]
        for step, own in ratios.items():
            laps = [[seconds(side, step) for side in sides] for _ in range(ROUNDS + 3)]
            new, old = map(min, zip(*laps[1:], strict=True))  # The first lap warms up.
            own.append(old / new)
        for side in sides:
            side.communicate()
        print(f"{name}:", ", ".join(f"{step} {own[-1]:.2f}×" for step, own in ratios.items()), flush=True)
    print("geometric means:", ", ".join(f"{step} {geometric_mean(own):.3f}×" for step, own in ratios.items()))


if __name__ == "__main__":
    parts = {"commands": commands, "taggers": taggers}
    for part in sys.argv[3:] or parts:
        parts[part](Path(sys.argv[1]).resolve(), [Path(__file__).resolve().parents[1], Path(sys.argv[2]).resolve()])
