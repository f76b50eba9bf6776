"""How fast violinid is on this machine: python benchmarks/speed.py [networks] [commands] [scale] [growth]"""

import argparse
import os
import platform
from pathlib import Path

import commands
import growth
import networks
import scale

PARTS = {"networks": networks.measure, "commands": commands.measure, "scale": scale.measure, "growth": growth.measure}


def cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    return next((line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.processor())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--only", nargs="+", help="the networks to time")
    parser.add_argument("--rounds", type=int, default=3, help="timed steps a side")
    parser.add_argument("--data", type=Path, default=os.environ.get("VIOLINID_TEST_DATA"), help="holds cnsm_scales/")
    options = parser.parse_args()
    print(f"{cpu_name()}, {os.cpu_count()} cores")
    for part in options.parts or PARTS:
        rows = PARTS[part](options)
        header = next(rows)
        print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
        for row in rows:
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
