"""Pretraining and fine-tuning networks, through the commands."""

import shutil

import pytest
import torch
from helpers import BACKBONES, QUICK_NETWORK, json_lines, results, run, run_process, table
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import violinid
from violinid.data import demo

SINGER_NETS = ("crnnm", "attention_crnn", "attention_crnn_knn")


def weights(folder):
    return violinid.load(folder).identifier.network.state_dict()


@pytest.fixture(scope="module")
def singers(tmp_path_factory):
    """The other synthetic players, in three pieces."""
    folder = tmp_path_factory.mktemp("demo")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(demo, "PIECES", 3)
        demo.demo_players_manifest(folder)
    return ["data=demo_players", f"data.path={folder}", "training.crops_per_track=1"]


@pytest.fixture(scope="module")
def pretrained(tags, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pretrained")
    run("train", *tags, *QUICK_NETWORK, f"checkpoints={folder}/kept", f"hydra.run.dir={folder}")
    return folder / "model.ckpt"


@pytest.mark.parametrize("name", BACKBONES)
def test_every_backbone_pretrains_and_fine_tunes_from_that(name, tags, singers, brief, players, tmp_path):
    shared = [
        f"model={name}",
        f"model.network.samples={BACKBONES[name][2]}",
        "training.epochs=1",
        f"checkpoints={tmp_path}",
    ]
    source = singers if name in SINGER_NETS else tags
    run(
        "train",
        *shared,
        *source,
        "training.batch_size=2",
        "trainer.limit_train_batches=1",
        f"hydra.run.dir={tmp_path}/source",
    )
    local = "local/" + source[0].removeprefix("data=")
    run(
        "finetune",
        brief,
        *shared,
        f"pretrained={local}",
        "training.learning_rate=1e-4",
        "training.tune=all",
        "split.folds=1",
        "refit=false",
        f"hydra.run.dir={tmp_path}/target",
    )
    found = results(tmp_path / "target")
    assert found["pretrained"]["pretrained"] == local
    before, after = weights(tmp_path / "source"), weights(tmp_path / "target")
    key = next(key for key, value in before.items() if value.ndim == 4)
    assert 0 < (after[key] - before[key]).abs().max() < 1e-3  # One small step on from the pretrained weights.
    assert len(after["head.keys"]) == (4 if name == "attention_crnn_knn" else 0)  # Two takes of two clips.
    (answer,) = json_lines(run("identify", tmp_path / "target/model.ckpt", players / "unseen/ann.flac", "--json"))
    assert sorted(answer["probabilities"]) == ["ann", "bo"]


@pytest.mark.parametrize(
    ("settings", "moved"),
    [
        (["training.tune=head"], {"neck"}),
        (["training.tune=head", "augment.room=1"], {"neck"}),
        (["training.tune=2"], {"middle", "neck"}),
        (["training.tune=head_then_all"], {"front", "filters", "middle", "neck"}),
    ],
)
def test_frozen_stages_do_not_move(settings, moved, pretrained, brief, tmp_path):
    brief.write_text(
        "".join(line for line in brief.read_text().splitlines(True) if "2.flac" not in line)
    )  # No validation: the last epoch stays.
    run(
        "finetune",
        brief,
        "model=musicnn",
        f"pretrained={pretrained}",
        "model.network.samples=16000",
        "trainer.max_epochs=2",
        "split.folds=1",
        *settings,
        f"hydra.run.dir={tmp_path}",
    )
    before, after = weights(pretrained), weights(tmp_path)
    assert {
        key.split(".")[2] for key in before if key.startswith("backbone") and not torch.equal(before[key], after[key])
    } == moved


def test_the_same_seed_gives_the_same_run_and_tensorboard_shows_it(brief, tmp_path):
    for name, seed in (("a", 3), ("b", 3), ("c", 4)):
        run(
            "finetune",
            brief,
            "model=musicnn",
            "pretrained=none",
            *QUICK_NETWORK,
            f"seed={seed}",
            "split.folds=1",
            "trainer.log_every_n_steps=1",
            f"hydra.run.dir={tmp_path}/{name}",
        )
    assert results(tmp_path / "a") == results(tmp_path / "b")
    assert table(tmp_path / "a/split.csv") == table(tmp_path / "b/split.csv")
    assert (
        table(tmp_path / "a/predictions.csv")
        == table(tmp_path / "b/predictions.csv")
        != table(tmp_path / "c/predictions.csv")
    )
    assert {"train/loss", "train/loss_step", "train/accuracy", "learning_rate", "valid/loss"} <= set(
        EventAccumulator(str(tmp_path / "a/tensorboard/fold1-all")).Reload().Tags()["scalars"]
    )
    final = EventAccumulator(str(tmp_path / "a/tensorboard/result")).Reload()
    assert final.Tags()["images"] == ["test/confusion"]
    assert final.PluginTagToContent("hparams")


def test_the_papers_protocol_says_that_recordings_are_shared(players, tmp_path):
    outcome = run(
        "finetune",
        players / "takes.csv",
        "experiment=paper",
        "model=musicnn",
        "pretrained=none",
        *QUICK_NETWORK,
        f"hydra.run.dir={tmp_path}",
    )
    assert "recording" in results(tmp_path)["split"]["shared"]
    assert "Recordings are shared" in outcome.out
    assert violinid.load(tmp_path).identifier.network.arguments["mels"] == 128


def test_unfit_weights_are_refused(pretrained, brief, tmp_path):
    def refusal(*settings):
        return run("finetune", brief, *settings, f"checkpoints={tmp_path}", status=1).err

    assert "weights for musicnn, not for fcn" in refusal("model=fcn", f"pretrained={pretrained}")
    assert "mels=96, but the model has mels=128" in refusal(
        "model=musicnn", "experiment=paper", f"pretrained={pretrained}"
    )
    assert "violinid train model=musicnn data=mtat" in refusal("model=musicnn", "pretrained=local/mtat")
    for name in "ab":
        shutil.copy(pretrained, tmp_path / f"musicnn--mtat--{name}.ckpt")
    assert "musicnn--mtat--b.ckpt" in refusal("model=musicnn", "pretrained=local/mtat")


@pytest.mark.parametrize("launcher", ["submitit_local", "joblib"])
def test_a_sweep_runs_through_a_launcher(launcher, brief, tmp_path):
    run_process(
        "finetune",
        brief,
        "-m",
        f"hydra/launcher={launcher}",
        "model=gestures",
        "seed=0,1",
        f"hydra.sweep.dir={tmp_path}/sweep",
    )
    assert [results(tmp_path / f"sweep/{job}")["seed"] for job in range(2)] == [0, 1]
