"""Timing a whole process, start-up included."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float  # Peak memory.

    def row(self, title: str) -> list[str]:
        return [title, f"{self.seconds:.2f}" if self.seconds < 10 else f"{self.seconds:.0f}", f"{self.gigabytes:.2f}"]


def python(*arguments: object) -> Cost:
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )
    errors = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(errors)
    return Cost(time.perf_counter() - started, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6))


def violinid(*arguments: object) -> Cost:
    return python("-m", "violinid", *arguments)
