"""Every command that writes meets a user's file in its way, and its own input. Both stay byte for byte."""

import argparse
import io
import shutil
import tarfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from helpers import SMALL, run

from violinid.cli.main import build_parser
from violinid.data.sources import download

RUN_FILES = ["config.yaml", "model.ckpt", "split.csv", "predictions.csv", "report.html", "results.json"]
NETWORK = "--code code/tiny_networks.py model=Small data=manifest data.path={input} training.epochs=1"
LOOKALIKES = {  # What a user's own file of each kind might hold.
    ".csv": "path,performer\nmine.flac,me\n",
    ".md": "### My notes\n\n| model | mine |\n| --- | --- |\n",
    ".html": "<!doctype html><title>Runs compared</title>",
    ".yaml": "seed: 1\nmodel: mine\ndata: mine\n",
    ".json": '{"format": 1, "split": "mine"}',
}


@dataclass(frozen=True)
class Writer:
    arguments: str  # It writes into out/, and {input} stands for the input that is put in its way.
    outputs: list[str]
    input: str | None
    stops: bool = True  # Or it writes under another name.
    prepare: Callable[[], None] = lambda: None


def archive_at_hand():
    Path("out/archives").mkdir(exist_ok=True)
    Path("out/archives/artist20-mp3s-32k.tgz.unpacked").unlink(missing_ok=True)
    with tarfile.open("out/archives/artist20-mp3s-32k.tgz", "w") as tar:
        member = tarfile.TarInfo("a.mp3")
        member.size = 5
        tar.addfile(member, io.BytesIO(b"audio"))


def a_network():
    if not Path("net").exists():
        run("train", *NETWORK.format(input="takes.csv").split(), "--out", "net")


WRITERS = {
    "cluster": [Writer("{input} --out out", ["clusters.csv", "clusters.html"], "takes.csv")],
    "compare": [
        Writer("run {input} --out out/page.html", ["page.html"], "take.flac"),
        Writer(
            "other.flac {input} --out out/two.html",
            ["two.html", "two.aligned.csv", "two.curves.svg", "two.habits.svg"],
            "take.flac",
        ),
    ],
    "download": [Writer("artist20 --yes --to out", ["a.mp3"], None, prepare=archive_at_hand)],
    "embed": [
        Writer(f"run {{input}} --out out/e.{kind}", [f"e.{kind}"], "take.flac") for kind in ("csv", "npy", "npz")
    ],
    "enroll": [Writer("{input} New take.flac --out out/new.ckpt", ["new.ckpt"], "run/model.ckpt")],
    "export": [
        Writer(
            "{input} --code code/tiny_networks.py --out out/net.onnx", ["net.onnx"], "net/model.ckpt", prepare=a_network
        )
    ],
    "finetune": [Writer("{input} model=gestures split.folds=1 --out out", RUN_FILES, "takes.csv")],
    "identify": [Writer("run {input} --report out/why.html", ["why.html"], "take.flac")],
    "notes": [
        Writer(
            "take.flac {input} --out out",
            ["take.notes.txt", "take.regions.txt", "take.notes.csv", "take.f0.csv"],
            "other.flac",
            False,
        )
    ],
    "report": [Writer("{input} --out out", ["comparison.md", "comparison.csv", "comparison.html"], "run/results.json")],
    "separate": [Writer("take.flac --out out", ["take.violin.wav", "take.rest.wav"], None)],
    "train": [Writer(f"{NETWORK} --out out", RUN_FILES, "takes.csv")],
}
READERS = {"cache", "check", "verify"}


def commands():
    (action,) = (each for each in build_parser()._actions if isinstance(each, argparse._SubParsersAction))
    return {
        name: {flag for each in own._actions for flag in each.option_strings} for name, own in action.choices.items()
    }


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file() and path.suffix != ".lock"}


@pytest.fixture
def desk(fusion_run, players, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(download, "ARTIST20_URL", "file:///nowhere")
    shutil.copytree(fusion_run, "run")
    shutil.copy(players / "unseen/ann.flac", "take.flac")
    shutil.copy(players / "unseen/bo.flac", "other.flac")
    rows = [f"{players}/{name}/{number}.flac,{name}" for name in ("ann", "bo") for number in range(3)]
    Path("takes.csv").write_text("\n".join(["path,performer", *rows]))
    Path("out").mkdir()
    Path("code").symlink_to(SMALL[1].parent)


@pytest.mark.parametrize("name", commands())
def test_no_command_replaces_a_users_file_or_its_own_input(name, desk):
    if name not in WRITERS:
        assert name in READERS and not commands()[name] & {"--out", "--to", "--report", "--force"}, "List it above."
    for writer in WRITERS.get(name, []):
        writer.prepare()

        def attempt(*more, given=writer.input, status=0, writer=writer):
            writer.prepare()
            before = contents()
            outcome = run(name, *writer.arguments.format(input=given).split(), *more, status=status)
            return outcome.err, before

        for output in (Path("out", each) for each in writer.outputs):
            if writer.input:
                shutil.copy(writer.input, output)
                link = Path(f"same{Path(writer.input).suffix}")  # The input, under a name of its own kind.
                link.unlink(missing_ok=True)
                link.hardlink_to(output)
                for more in ([], ["--force"]):
                    message, before = attempt(*more, given=link, status=1)
                    assert "is an input" in message and contents() == before, output
            output.write_text(LOOKALIKES.get(output.suffix, "mine"))
            message, before = attempt(status=int(writer.stops))
            assert before.items() <= contents().items(), output
            assert not writer.stops or ("--force" in message and contents() == before), output
            output.unlink()

        mine = Path("out", writer.outputs[0])
        mine.write_text("mine")
        attempt("--force")
        assert mine.read_bytes() != b"mine"
        attempt()  # Its own earlier output is not in the way.


def test_outputs_that_the_user_changed_or_of_another_kind_are_kept(desk):
    run("report", "run", "--out", "out")
    assert "--force" in run("compare", "run", "take.flac", "--out", "out/comparison.html", status=1).err
    assert "--force" in run("embed", "run", "take.flac", "--out", "out/comparison.csv", status=1).err
    assert (
        "--force"
        in run("enroll", "run", "New", "take.flac", "--out", shutil.copy("run/model.ckpt", "out"), status=1).err
    )
    assert "--force" in run("finetune", "takes.csv", "model=gestures", "--out", "out", status=1).err
    np.savez("out/e.npz", paths=np.array(["a"]), embeddings=np.ones((1, 3), np.float32))
    assert "--force" in run("embed", "run", "take.flac", "--out", "out/e.npz", status=1).err
    with Path("out/comparison.md").open("a") as file:
        file.write("\nFusion wins.\n")
    assert "--force" in run("report", "run", "--out", "out", status=1).err


def test_an_input_is_known_under_any_name(desk):
    Path("link.html").symlink_to("take.flac")
    Path("hard.html").hardlink_to("take.flac")
    for name in ("link.html", "hard.html", "out/../take.flac", "run/model.ckpt"):
        assert "is an input" in run("compare", "run", "take.flac", "--out", name, "--force", status=1).err
    pretrained = ["model=musicnn", "pretrained=run/model.ckpt"]
    assert "is an input" in run("finetune", "takes.csv", *pretrained, "--out", "run", "--force", status=1).err


def test_a_place_that_cannot_be_written_stops_the_command_first(desk):
    for out, cause in {"out": "is a folder", "take.flac/page.html": "no folder"}.items():
        assert cause in run("compare", "no such model", "take.flac", "--out", out, "--force", status=1).err


def test_takes_of_one_stem_get_labels_of_their_own(desk):
    shutil.copy("other.flac", "take.wav")
    run("notes", "take.flac", "take.wav", "--out", "out", "--force")
    assert Path("out/take.flac.notes.txt").read_text() != Path("out/take.wav.notes.txt").read_text()


def test_a_sweep_keeps_another_programs_multirun_file(desk):
    Path("out/multirun.yaml").write_text("hydra: mine")
    sweep = ["finetune", "takes.csv", "model=gestures", "-m", "split.by=nothing", "--out", "out"]
    assert "--force" in run(*sweep, status=1).err
    assert Path("out/multirun.yaml").read_text() == "hydra: mine"
    for more in (["--force"], []):
        assert "no such column" in run(*sweep, *more, status=1).err
