"""How long the cache takes to build from FLAC and from MP3, here and in another checkout, side by side.

    python benchmarks/cache_build.py DATA OTHER_CHECKOUT

DATA holds cnsm_scales/ (FLAC), bach_solo/ and sources/mtat/ (MP3). A source set caches only the waveform, so decoding
weighs most there; a target set is analysed too. The sides take turns, and a source set's best build counts.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

FLAC_FILES, MP3_COPIES, CLIP_COPIES = 143, 20, 200
ROUNDS = {"source": 5, "target": 1}
# The first imports are those of the release 0.1.
WORKER = """
import json, os, shutil, sys, time
from pathlib import Path
import violinid
if (Path(violinid.__file__).parent / "notes").is_dir():
    from violinid.audio.section import AS_RECORDED, Preparation
    from violinid.data.cache import FeatureCache
    from violinid.data.overview import Kept, Overview
    from violinid.data.take import Take
    from violinid.data.tracks import Wave
    from violinid.notes.gestures import Gestures
else:
    from violinid.analysis.section import AS_RECORDED, Preparation
    from violinid.core.take import Take
    from violinid.features.cache import FeatureCache
    from violinid.features.gestures import Gestures
    from violinid.features.overview import Kept, Overview
    from violinid.features.waveform import Wave
from violinid.allocator import keep_pages
keep_pages()
kinds = {
    "source": (AS_RECORDED, [Wave(16_000, True)]),
    "target": (Preparation(), [Kept(), Overview(), Gestures(), Wave(16_000)]),
}
for line in sys.stdin:
    kind, paths = json.loads(line)
    for path in paths:
        os.utime(path)  # So that nothing known of it from the last build counts.
    started = time.perf_counter()
    FeatureCache(kinds[kind][0]).get([Take(Path(path)) for path in paths], kinds[kind][1])
    seconds = time.perf_counter() - started
    shutil.rmtree(os.environ["VIOLINID_CACHE"])
    print(json.dumps(seconds), flush=True)
"""


def build(worker: subprocess.Popen, kind: str, paths: list[str]) -> float:
    """The seconds of one build."""
    print(json.dumps([kind, paths]), file=worker.stdin, flush=True)
    return json.loads(worker.stdout.readline())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("other", type=Path)
    parser.add_argument("--sets", nargs="+", choices=ROUNDS, default=list(ROUNDS))
    options = parser.parse_args()
    sources = {
        "FLAC": sorted((options.data / "cnsm_scales").rglob("*.flac"))[:FLAC_FILES],
        "MP3": sorted((options.data / "bach_solo").glob("*.mp3")) * MP3_COPIES,
        "MP3 clips": sorted((options.data / "sources/mtat").glob("*.mp3")) * CLIP_COPIES,
    }
    with tempfile.TemporaryDirectory() as folder:
        workers = [
            subprocess.Popen(
                [sys.executable, "-c", WORKER],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                env=os.environ | {"PYTHONPATH": str(checkout / "src"), "VIOLINID_CACHE": f"{folder}/cache"},
            )
            for checkout in (options.other.resolve(), Path(__file__).resolve().parents[1])
        ]
        print("| files | set | other, s | this, s | ratio |", "|---" * 5 + "|", sep="\n")
        for name, files in sources.items():
            paths = [str(shutil.copyfile(file, f"{folder}/{at}{file.suffix}")) for at, file in enumerate(files)]
            for kind in options.sets:
                for worker in workers:
                    build(worker, kind, paths[:1])  # It loads the compiled code.
                rounds = [[build(worker, kind, paths) for worker in workers] for _ in range(ROUNDS[kind])]
                other, this = map(min, zip(*rounds, strict=True))
                print(f"| {name} | {kind} | {other:.2f} | {this:.2f} | {this / other:.2f} |", flush=True)
        for worker in workers:
            worker.communicate()


if __name__ == "__main__":
    main()
