"""Pretraining and fine-tuning networks, through the commands."""

import shutil

import pytest
import torch
from helpers import BACKBONES, QUICK_NETWORK, json_lines, killed_at, results, run, run_process, table
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import violinid
from violinid.data import demo
from violinid.training.learner import Learner
from violinid.training.progress import Progress

SINGER_NETS = ("crnnm", "attention_crnn", "attention_crnn_knn")


def weights(folder):
    return violinid.load(folder).identifier.network.state_dict()


@pytest.fixture(scope="module")
def tags(tmp_path_factory):
    """demo_tags with 15 clips: 10 to learn from, 2 to validate on and 3 to test on."""
    folder = tmp_path_factory.mktemp("tags")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(demo, "TAGGED_CLIPS", 15)
        demo.demo_tags_manifest(folder)
    return ["data=demo_tags", f"data.path={folder}"]


@pytest.fixture(scope="module")
def singers(tmp_path_factory):
    """The demo set, in three pieces."""
    folder = tmp_path_factory.mktemp("demo")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(demo, "PIECES", 3)
        demo.demo_manifest(folder)
    return ["data=demo", f"data.path={folder}", "training.crops_per_track=1"]


@pytest.fixture(scope="module")
def pretrained(tags, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pretrained")
    run("train", *tags, *QUICK_NETWORK, f"checkpoints={folder}/kept", f"hydra.run.dir={folder}")
    return folder / "model.ckpt"


@pytest.fixture
def brief(players, tmp_path):
    """Two players, three short takes of each."""
    rows = [f"{players}/{name}/{piece}.flac,{name},1.5" for name in ("ann", "bo") for piece in range(3)]
    (tmp_path / "brief.csv").write_text("\n".join(["path,performer,end", *rows]))
    return tmp_path / "brief.csv"


@pytest.mark.parametrize("name", BACKBONES)
def test_every_backbone_pretrains_and_fine_tunes_from_that(name, tags, singers, brief, players, tmp_path):
    shared = [
        f"model={name}",
        f"model.network.samples={BACKBONES[name][2]}",
        "training.epochs=1",
        f"checkpoints={tmp_path}",
    ]
    source = singers if name in SINGER_NETS else tags
    run("train", *shared, *source, f"hydra.run.dir={tmp_path}/source")
    local = "local/" + source[0].removeprefix("data=")
    run(
        "finetune",
        brief,
        *shared,
        f"pretrained={local}",
        "training.tune=all",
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
        *QUICK_NETWORK,
        "training.head_epochs=2",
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
            f"hydra.run.dir={tmp_path}/{name}",
        )
    assert results(tmp_path / "a") == results(tmp_path / "b")
    assert table(tmp_path / "a/split.csv") == table(tmp_path / "b/split.csv")
    assert (
        table(tmp_path / "a/predictions.csv")
        == table(tmp_path / "b/predictions.csv")
        != table(tmp_path / "c/predictions.csv")
    )
    assert {"train/loss", "valid/loss"} <= set(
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


def test_the_best_weights_come_back_at_each_switch(tags, tmp_path, monkeypatch):
    starts = []
    original = Learner.on_train_epoch_start

    def watched(self):
        self.progress.best_score = -1 if self.progress.epochs else self.progress.best_score  # No epoch beats the first.
        original(self)
        starts.append(
            (type(self.optimiser).__name__, self.optimiser.param_groups[0]["lr"], self.tuned[-1].linear.bias.tolist())
        )

    monkeypatch.setattr(Learner, "on_train_epoch_start", watched)
    run("train", *tags, *QUICK_NETWORK, "training.epochs=5", "training.sgd_from=[2,3,4]", f"hydra.run.dir={tmp_path}")
    assert [start[:2] for start in starts] == [
        ("Adam", 1e-4),
        ("Adam", 1e-4),
        ("SGD", 1e-3),
        ("SGD", 1e-4),
        ("SGD", 1e-5),
    ]
    assert [start[2] for start in starts[1:]] == [weights(tmp_path)["head.linear.bias"].tolist()] * 4


def test_a_killed_run_resumes_to_the_same_weights(tags, tmp_path):
    settings = [*tags, *QUICK_NETWORK, "training.epochs=5", "training.sgd_from=[2,4,9]", "augment.noise=0.5"]
    run("train", *settings, f"hydra.run.dir={tmp_path}/whole")
    step = "violinid.training.learner.Learner._losses"  # Called three times an epoch.
    killed_at(step, 5, "train", *settings, f"hydra.run.dir={tmp_path}/broken")  # Under Adam.
    killed_at(step, 8, "train", *settings, f"hydra.run.dir={tmp_path}/broken")  # Repeated, it carries on, into SGD.
    assert "after epoch 3" in run("train", f"resume={tmp_path}/broken").err
    whole, broken = (Progress.load(tmp_path / name / "state/pretraining.ckpt") for name in ("whole", "broken"))
    assert whole.history == broken.history
    torch.testing.assert_close(whole.weights, broken.weights, rtol=0, atol=0)
    torch.testing.assert_close(weights(tmp_path / "whole"), weights(tmp_path / "broken"), rtol=0, atol=0)


def test_a_resume_refuses_changed_data(brief, tmp_path):
    run("finetune", brief, "model=musicnn", "pretrained=none", *QUICK_NETWORK, f"hydra.run.dir={tmp_path}/run")
    brief.write_text(brief.read_text().replace("1.5", "2.5"))
    assert "other data" in run("finetune", f"resume={tmp_path}/run", status=1).err


def test_two_processes_score_as_one_does_even_in_a_sweep(players, tmp_path):
    settings = [
        "data=manifest",
        f"data.path={players}/takes.csv",
        "training.crops_per_track=2",
        "training.epochs=1",
        "model.network.samples=17000",
    ]
    done = run_process(
        "train", "-m", *settings, "trainer.accelerator=cpu", "trainer.devices=2", f"hydra.sweep.dir={tmp_path}"
    )
    assert "Warning" not in done.stderr
    folder = tmp_path / "0"
    two = torch.load(folder / "state/test.ckpt")
    config = folder / "config.yaml"
    config.write_text(config.read_text().replace("devices: 2", "devices: 1"))
    run("train", f"resume={folder}")  # Training is done, so this only tests the same weights again.
    one = torch.load(folder / "state/test.ckpt")
    assert len(one["predicted"]) == 3
    assert one.pop("loss") == pytest.approx(
        two.pop("loss"), rel=1e-2 if torch.cpu._is_avx512_bf16_supported() else 1e-5
    )
    assert one == two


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
