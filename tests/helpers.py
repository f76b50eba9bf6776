import csv
import io
import json
import re
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
import soundfile
import torch

from violinid.analysis.section import Preparation, cut
from violinid.cli.main import main
from violinid.core.take import Take
from violinid.core.task import Task
from violinid.data.synth import RATE, Piece, Player, perform
from violinid.networks.network import Network

ROOT = Path(__file__).resolve().parents[1]
# One second of each take, so that a test can afford to train a full-size network.
SMALL = ["--code", ROOT / "tests/tiny_networks.py", "model=Small"]
QUICK_NETWORK = ["model.network.samples=16000", "training.epochs=1", "training.batch_size=8"]


@dataclass
class Outcome:
    status: int
    out: str
    err: str


def run(*arguments, status=0):
    """The `violinid` command, in this process. Any exception that would be a traceback fails the test."""
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err), mock.patch.object(sys, "argv", ["violinid"]):
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            outcome = Outcome(stop.code or 0, out.getvalue(), err.getvalue())
    assert outcome.status == status, outcome.err
    return outcome


def command(*arguments):
    return [sys.executable, "-m", "violinid", *map(str, arguments)]


def run_process(*arguments):
    done = subprocess.run(command(*arguments), capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stderr
    return done


def killed_at(target, call, *arguments):
    """Run the command in a process that SIGKILLs itself on entering ``target`` for the ``call``-th time."""
    script = f"""
import itertools, os, pkgutil, signal, sys
owner, name = {target!r}.rsplit(".", 1)
owner, calls = pkgutil.resolve_name(owner), itertools.count(1)
original = getattr(owner, name)
def dying(*args, **kwargs):
    if next(calls) == {call}:
        os.kill(os.getpid(), signal.SIGKILL)
    return original(*args, **kwargs)
setattr(owner, name, dying)
from violinid.cli.main import main
main()
"""
    done = subprocess.run(
        [sys.executable, "-c", script, *map(str, arguments)], capture_output=True, text=True, timeout=200
    )
    assert done.returncode == -9, done.stderr


def manual_code(folder, name):
    """The Python examples of docs/architecture.md as a file, and its commands."""
    text = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    (folder / name).write_text("\n\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)))
    return re.findall(r"```sh\n(.*?)```", text, re.DOTALL)


def results(folder):
    return json.loads((Path(folder) / "results.json").read_text())


def table(path):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8-sig").splitlines()))


def json_lines(outcome):
    return [json.loads(line) for line in outcome.out.splitlines()]


def write_noise(path, seconds=1.0, seed=0, rate=16_000):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.random.default_rng(seed).normal(0, 0.1, round(seconds * rate)), rate)
    return path


def peak_hz(samples, rate):
    return np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples)


STEMS = ("01", "03", "05", "07", "09")


def section_of(samples, rate=RATE):
    return next(cut([samples], rate, Take(None, piece="p"), Preparation()))


def held_note(midi, **traits):
    return perform(Player(**traits), Piece(np.array([midi]), np.array([1.6])), np.random.default_rng(midi))


# Classes, parameters, and the fewest samples that it takes.
BACKBONES = {
    "fcn": (50, 447_732, 328_000),
    "musicnn": (50, 784_300, 8_000),
    "crnn": (50, 394_100, 50_000),
    "sample_cnn": (50, 6_951_858, 59_049),
    "short_chunk_cnn": (50, 12_104_244, 8_000),
    "self_attention": (50, 10_521_652, 8_000),
    "harmonic_cnn": (50, 3_631_551, 74_000),
    "crnnm": (20, 776_468, 16_000),
    "attention_crnn": (20, 393_364 + 33, 16_000),
    "attention_crnn_knn": (20, 393_364 + 33, 16_000),
    "contour": (22, 154_518, 80),
}


def small(name):
    torch.manual_seed(0)
    network = Network(name, {"samples": BACKBONES[name][2]}, Task(["low", "high"]))
    if network.backbone.input == "contour":
        return network, 69 + 0.3 * torch.sin(torch.tensor([[0.3], [0.5]]) * torch.arange(network.backbone.samples))
    pitch = torch.tensor([[300.0], [1500.0]]).expand(2, network.backbone.samples)
    wave = 0.3 * torch.sin(2 * torch.pi * pitch * torch.arange(pitch.shape[1]) / 16_000) + 0.01 * torch.randn(
        pitch.shape
    )
    return network, torch.stack([wave, pitch], 1) if network.backbone.melody else wave


def without_dropout(network):
    for module in network.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0
        if hasattr(module, "attention_dropout"):
            module.attention_dropout = 0
    return network
