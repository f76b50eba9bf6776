"""Settings from the command line and from Python."""

import math
import shutil
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import hydra
import numpy as np
import pytest
import torch
from helpers import ROOT, SMALL, results, run, table
from tiny_networks import Small

import violinid
from violinid.accelerate.first_layer import FirstLayer
from violinid.analysis import crepe
from violinid.analysis.section import Preparation
from violinid.cli import runs
from violinid.core.hardware import Compute
from violinid.features.cache import FeatureCache
from violinid.methods.base import Context
from violinid.methods.registry import method_class
from violinid.runs import config
from violinid.runs.launch import validation_score
from violinid.runs.pretrained import starting_network

OPTIONS = sorted(
    (path.parent.name, path.stem) for group in config.GROUPS for path in (ROOT / "conf" / group).glob("*.yaml")
)


@pytest.mark.parametrize("command", config.KINDS)
def test_python_composes_every_config_as_hydra_does(command):
    runs.store_configs(config.default_configs())
    with hydra.initialize_config_dir(str(ROOT / "conf"), version_base="1.3"):
        for group, option in OPTIONS:
            if command == "finetune" or group != "experiment" or option == "paper_pretraining":
                both = hydra.compose(command, [f"{group}={option}"]), config.compose(command, {group: option}, {})
                theirs, ours = (config.parse_settings(each, config.KINDS[command]) for each in both)
                assert ours == theirs, option
                assert {"model": ours.model["name"], "data": ours.data.name}.get(group, option) == option


@pytest.mark.parametrize(
    ("group", "option"), [each for each in OPTIONS if each[0] in ("model", "experiment") and each[1] != "huggingface"]
)
def test_every_config_builds_its_model(group, option, tmp_path):
    choices = {"model": "musicnn"} if option.startswith("paper") else {}
    composed = config.compose("finetune", choices | {group: option}, {"pretrained": "none"})
    settings = config.parse_settings(composed, config.KINDS["finetune"])
    built = []

    def start(name, arguments, settings=settings):
        built.append(starting_network(name, arguments, settings))
        return built[-1]

    method = method_class(settings.model["method"]).build(
        Context(settings, FeatureCache(Preparation()), tmp_path, Compute(), start)
    )
    assert method.extractors
    if settings.model["method"] == "network":
        ((network, _),) = built
        assert network(network.silence(1)).shape == (1, 1)
        assert network.arguments.items() <= settings.model["network"].items()


def test_python_gives_what_the_command_gives_and_imports_no_hydra(brief, players, tmp_path):
    run("finetune", brief, "model=gestures", "split.folds=all", "seed=2", "--out", tmp_path / "command")
    script = f"""
import sys, violinid
split = violinid.SplitSettings(folds="all")
run = violinid.finetune({str(brief)!r}, model="gestures", split=split, seed=2, out={str(tmp_path / "${a}, b")!r})
print(run.model.identify({str(players / "ann/0.flac")!r}).performer, run.results["seed"], "hydra" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "ann 2 False\n"
    assert results(tmp_path / "${a}, b") == results(tmp_path / "command")
    assert (
        violinid.finetune(resume=tmp_path / "${a}, b").results["recording"]
        == results(tmp_path / "command")["recording"]
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "nonsense"}, "model=nonsense is not known"),
        ({"trainin": {"epochs": 1}}, "trainin.epochs is no setting"),
        ({"model": Small, "training": {"epochs": "many"}}, "training.epochs"),
        ({"training": violinid.Recipe(epochs=9)}, "training.epochs would do nothing"),
    ],
)
def test_python_names_a_faulty_setting(options, message, brief):
    with pytest.raises(violinid.ViolinidError, match=message):
        violinid.finetune(brief, **options)


@pytest.mark.parametrize(
    "arguments",
    [
        "finetune training.epochs=3",
        "finetune augment.room=1",
        "finetune trainer.max_steps=3",
        "finetune callbacks=none",
        "finetune pretrained=none model.backbone=fcn",
        "finetune model=statistical trainer.precision=bf16",
        "finetune model=vibrato_svm model.k=5",
        "finetune model=musicnn training.tune=head training.epochs=3",
        "finetune model=musicnn pretrained=none training.head_epochs=3",
        "finetune data.cache=false",
        "train training.tune=head",
        "train split.by=piece",
        "train data.keep=all",
        "train training.balance=true",
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(arguments):
    key = arguments.split()[-1].partition("=")[0]
    assert f"{key} would do nothing" in run(*arguments.split(), status=1).err


@pytest.mark.parametrize("model", ["crnnm", "fusion"])
def test_the_precision_reaches_every_network_and_the_loaded_model(model, tags, brief, players, tmp_path, monkeypatch):
    settings = ["model.network.samples=16000", "training.epochs=1"]
    if model == "fusion":
        run("train", *tags, *SMALL, "training.epochs=1", "--out", tmp_path / "source")
        settings = ["model.backbone=Small", f"pretrained={tmp_path}/source/model.ckpt", "model.copies=0"]
    used, autocast = set(), Compute.autocast
    monkeypatch.setattr("violinid.core.hardware.has_bf16", lambda device: True)
    monkeypatch.setattr(Compute, "autocast", lambda self: used.add(self.lightning_precision) or autocast(self))
    run(
        "finetune",
        brief,
        f"model={model}",
        *settings,
        "split.folds=1",
        "refit=false",
        "trainer.precision=float32",
        "--out",
        tmp_path / "run",
    )
    run("identify", tmp_path / "run", players / "unseen/ann.flac")
    assert used == {"32-true"}
    used.clear()
    run("identify", tmp_path / "run", players / "unseen/ann.flac", "--precision", "bf16")
    assert used == {"bf16-mixed"}


def test_crepe_runs_on_the_device_that_it_is_given(monkeypatch):
    monkeypatch.setattr(Compute, "autocast", lambda self: nullcontext())
    with pytest.raises(NotImplementedError, match="meta"):  # Its answer cannot be copied back from there.
        crepe.crepe_pitch(np.ones(2000, np.float32), "tiny", Compute(torch.device("meta")))


@pytest.mark.parametrize("fast", [True, False])
def test_a_setting_turns_the_fast_kernels_off(fast, brief, players, tmp_path, monkeypatch):
    calls, forward = [], FirstLayer.forward
    monkeypatch.setattr(FirstLayer, "forward", lambda self, image: calls.append(1) or forward(self, image))
    run(
        "finetune",
        brief,
        *SMALL,
        "training.epochs=1",
        "split.folds=1",
        f"trainer.fast_kernels={fast}",
        "--out",
        tmp_path / "run",
    )
    assert bool(calls) == fast
    calls.clear()
    run("identify", tmp_path / "run", players / "unseen/ann.flac", *["--no-fast-kernels"] * (not fast))
    assert bool(calls) == fast


@pytest.mark.parametrize("command", ["train", "finetune"])
def test_a_search_gets_the_validation_score(command, players, tmp_path, monkeypatch):
    returned, job = [], runs._job
    monkeypatch.setattr(runs, "_job", lambda *arguments: returned.append(job(*arguments)))
    data = shutil.copytree(players, tmp_path / "data") / "takes.csv"
    arguments = [
        command,
        "data=manifest",
        f"data.path={data}",
        *SMALL,
        "split.folds=1",
        "trainer.max_epochs=8",
        "training.learning_rate=1e-2",
    ]
    run(*arguments, "--out", tmp_path / "first")
    tested = [row["path"] for row in table(tmp_path / "first/split.csv") if row["side"] == "test"]
    contents = [Path(path).read_bytes() for path in tested]
    for path, content in zip(tested, contents[1:] + contents[:1], strict=True):
        Path(path).write_bytes(content)  # Each test take is now by another player.
    run(*arguments, "--out", tmp_path / "second")
    first, second = (results(tmp_path / name) for name in ("first", "second"))
    tested_by = "loss" if command == "train" else "confusion"
    assert first[tested_by] != second[tested_by]
    assert returned == [first["validation"]["macro_f1"]] * 2
    assert math.isnan(validation_score(first | {"validation": None}))
