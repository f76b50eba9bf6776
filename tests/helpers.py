import csv
import io
import json
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
import soundfile

from violinid.cli.main import main

ROOT = Path(__file__).resolve().parents[1]
# One second of each take, so that a test can afford to train a full-size network.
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
