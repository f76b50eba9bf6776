"""Everything that users call, on cnsm_scales (143 takes, 51 minutes, 48 kHz)."""

import os
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from timing import python, violinid

CREPE = """
import sys, pathlib
from violinid.audio.decode import read
from violinid.analysis.crepe import crepe_pitch
from violinid.core.hardware import Compute
crepe_pitch(read(pathlib.Path(sys.argv[1]), 16000, 0, 60), "tiny", Compute())
"""
IDENTIFY = """
import sys, pathlib, violinid
list(violinid.load(sys.argv[1]).identify_many(pathlib.Path(sys.argv[2]).glob("*/*.flac")))
"""


def against_plain_script(model: Path, takes: Path, rounds: int) -> Iterator[list[str]]:
    """The two take turns, as the networks do: only then can their ratio be trusted."""
    script = Path(__file__).with_name("plain_identify.py")
    laps = [(violinid("identify", model, takes), python(script, model, takes)) for _ in range(rounds)]
    ours, plain = (min(side, key=lambda cost: cost.seconds) for side in zip(*laps, strict=True))
    yield ours.row("`identify`, musicnn, all takes")
    yield plain.row(f"a plain script, musicnn, all takes: {plain.seconds / ours.seconds:.2f}× as long")


def measure(options: Namespace) -> Iterator[list[str]]:
    if not options.data:
        raise SystemExit("Give --data, or set VIOLINID_TEST_DATA.")
    scales = options.data / "cnsm_scales"
    take, other = scales / "P02/s1_klimke_42.flac", scales / "P02/s2_klimke_1582.flac"
    yield ["command", "seconds", "peak GB"]
    yield violinid("--help").row("`violinid --help`")
    yield python("-c", "import violinid").row("`import violinid`")
    with tempfile.TemporaryDirectory() as temporary:
        out = Path(temporary)
        os.environ.setdefault("VIOLINID_WEIGHTS", str(options.data / "published"))
        for model in ("statistical", "gestures", "fusion", "musicnn"):
            os.environ["VIOLINID_CACHE"] = str(out / f"cache-{model}")
            method = [f"model={model}"] + ["training.tune=head"] * (model == "musicnn")
            settings = ["finetune", scales, *method, "split.folds=all", f"hydra.run.dir={out / model}"]
            title = f"`finetune {' '.join(method)}`, three folds and the refit"
            yield violinid(*settings).row(f"{title}, cold cache")
            if model in ("gestures", "fusion"):
                yield violinid(*settings).row(f"{title}, warm cache")
        yield violinid("check", scales).row("`check`, warm cache")
        yield violinid("notes", scales, "--out", out / "notes").row("`notes`, all takes")
        yield python("-c", CREPE, options.data / "bach_solo/john-garner_bwv1002_mov6.mp3").row("CREPE tiny, one minute")
        yield violinid("identify", out / "fusion", take).row("`identify`, fusion, one take")
        yield violinid("identify", out / "fusion", scales).row("`identify`, fusion, all takes")
        yield violinid("identify", out / "musicnn", take).row("`identify`, musicnn, one take")
        yield from against_plain_script(out / "musicnn", scales, options.rounds)
        yield python("-c", IDENTIFY, out / "fusion", scales).row("`identify_many` from Python, fusion, all takes")
        yield violinid(
            "compare", *sorted(options.data.glob("glazunov/P0[28]_01.flac")), "--out", out / "pair.html"
        ).row("`compare`, two takes")
        yield violinid("cluster", scales, "--out", out / "clusters").row("`cluster`, all takes")
        yield violinid("separate", scales, "--out", out / "stems").row("`separate`, all takes")
        yield violinid("verify", out / "fusion", take, other).row("`verify`, fusion")
        yield violinid("compare", out / "fusion", take, "--out", out / "page.html").row("`compare`, fusion")
        yield violinid("enroll", out / "fusion", "new", scales / "P01", "--out", out / "new.ckpt").row(
            "`enroll`, fusion, five takes"
        )
