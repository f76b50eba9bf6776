"""Lightning's arguments, callbacks, loggers and optimisers, from the command line."""

import pytest
import torch
from helpers import SMALL, results, run, table

import violinid
from violinid.core.settings import TrainerSettings
from violinid.training import trainer


@pytest.fixture
def train(tags, tmp_path):
    """Ten clips in batches of four. It returns what happened at each step."""

    def train(*settings):
        watch = ["callbacks.watch._target_=tiny_networks.Watch", f"callbacks.watch.folder={tmp_path}"]
        run("train", *tags, *SMALL, "training.batch_size=4", *watch, *settings, "--out", tmp_path / "run")
        return torch.load(tmp_path / "rank0.pt")

    return train


def test_max_steps_outlasts_the_epochs_and_its_last_steps_are_validated(train, tmp_path):
    steps = train("trainer.max_steps=2", "trainer.gradient_clip_val=1", "logger=csv", "training.optimizer=AdamW")
    assert [step["optimizer"] for step in steps] == ["AdamW"] * 2
    assert any(row["valid/loss"] for row in table(tmp_path / "run/csv/pretraining/metrics.csv"))
    assert table(tmp_path / "run/csv/result/metrics.csv")[0]["test/recording_roc_auc"]
    assert not (tmp_path / "run/tensorboard").exists()
    assert results(tmp_path / "run")["settings"]["training"]["epochs"] == -1


@pytest.mark.parametrize(
    ("settings", "count"),
    [
        (["trainer.max_epochs=2", "trainer.limit_train_batches=2", "trainer.limit_test_batches=1"], 4),
        (["training.epochs=9", "training.patience=1", "callbacks.early_stopping.min_delta=100"], 6),
        (["training.epochs=2", "trainer.check_val_every_n_epoch=2", "trainer.num_sanity_val_steps=1"], 6),
        (["training.epochs=1", "trainer.val_check_interval=1"], 3),
        (["training.epochs=1", "trainer.limit_val_batches=0", "callbacks=none", "logger=none"], 3),
        (["training.epochs=1", "trainer.barebones=true"], 3),
        (["training.epochs=1", "trainer.overfit_batches=1"], 1),
        (["trainer.fast_dev_run=true"], 1),
    ],
)
def test_trainer_arguments_act(settings, count, train):
    assert len(train(*settings)) == count


@pytest.mark.parametrize(
    ("name", "meant"),
    [("float32", "32-true"), ("32", "32-true"), ("bf16", "bf16-mixed"), ("64-true",) * 2, ("bf16-true",) * 2],
)
def test_precisions(name, meant, train, tmp_path):
    assert train("training.epochs=1", f"trainer.precision={name}", "augment.noise=1")[0]["precision"] == meant
    assert violinid.load(tmp_path / "run").identifier.network.head.linear.weight.dtype == torch.float32


def test_the_best_weights_come_back_at_each_switch(train, tmp_path):
    first_is_best = ["callbacks.best.monitor=step", "callbacks.best.mode=min"]
    starts = train("training.epochs=5", "training.sgd_from=[2,3,4]", *first_is_best)[::3]
    schedule = [("Adam", 1e-4), ("Adam", 1e-4), ("SGD", 1e-3), ("SGD", 1e-4), ("SGD", 1e-5)]
    assert [(start["optimizer"], start["rate"]) for start in starts] == schedule
    kept = violinid.load(tmp_path / "run").identifier.network.head.linear.bias.tolist()
    assert [start["bias"] for start in starts[1:]] == [kept] * 4 != [starts[0]["bias"]] * 4
    assert results(tmp_path / "run")["best_epoch"] == 1


def test_any_logger_gets_the_result_of_any_method(brief, tmp_path):
    logger = ["logger._target_=pytorch_lightning.loggers.CSVLogger", f"logger.save_dir={tmp_path}"]
    run("finetune", brief, "model=gestures", *logger, "--out", tmp_path / "run")
    (row,) = table(tmp_path / "lightning_logs/version_0/metrics.csv")
    assert float(row["test/recording_macro_f1"]) == results(tmp_path / "run")["recording"]["macro_f1"]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("trainer.max_step=3", "trainer.max_step is no argument"),
        ("trainer.gradient_clip_algorithm=wild", "Lightning refuses"),
        ("trainer.precision=16-mixed", "needs a GPU"),
        ("trainer.max_epochs=-1", "never end"),
        ("trainer.devices=0", "trainer.devices=0"),
        ("training.optimizer=eve", "Choose from"),
        ("training.optimizer_arguments.colour=1", "colour"),
        ("logger._target_=nowhere.Logger", "cannot be built"),
        ("callbacks.mine.depth=1", "needs a _target_"),
    ],
)
def test_a_faulty_setting_is_refused_before_any_work(setting, message, tags, tmp_path):
    assert message in run("train", *tags, *SMALL, "trainer=cpu", setting, "--out", tmp_path / "run", status=1).err
    assert not (tmp_path / "run").exists()


def test_the_card_that_was_named_is_the_one_used(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert trainer._devices(TrainerSettings("cuda:1"), torch.device("cuda:1")) == [1]
    assert trainer._devices(TrainerSettings("cuda", "auto"), torch.device("cuda:0")) == 2
    for settings in (TrainerSettings("cuda:1", 2), TrainerSettings("cuda", [2])):
        with pytest.raises(violinid.ViolinidError, match=r"trainer\.devices"):
            trainer._devices(settings, torch.device("cuda:1"))
