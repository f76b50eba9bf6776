"""The module and the data module under a stock Trainer."""

from collections import Counter

import numpy as np
import pytest
import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import EarlyStopping, ModelCheckpoint
from tiny_networks import Small, Watch

import violinid
from violinid.training.sampler import CropSampler

pytestmark = pytest.mark.filterwarnings("ignore")
PLAIN_SGD = {"optimizer": "sgd", "learning_rate": 0.1, "weight_decay": 0, "cosine": False}


@pytest.fixture
def fit(players, tmp_path):
    def fit(training=None, callbacks=(), **arguments):
        training = {"batch_size": 4, "crops_per_track": 2} | (training or {})  # Six takes: three batches an epoch.
        setup = violinid.setup(players / "takes.csv", model=Small, training=training, split={"folds": 1})
        quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False, "accelerator": "cpu"}
        trainer = pl.Trainer(callbacks=[Watch(tmp_path), *callbacks], default_root_dir=tmp_path, **quiet, **arguments)
        trainer.fit(setup.module, setup.data)
        return setup, trainer, torch.load(tmp_path / "rank0.pt")

    return fit


def test_checkpoints_follow_the_logged_metric_and_the_model_identifies(fit, players, tmp_path):
    checkpoint = ModelCheckpoint(tmp_path / "kept", "{epoch}", monitor="valid/loss", save_top_k=-1)
    setup, trainer, _ = fit({"learning_rate": 1e-2}, [checkpoint], max_epochs=3)
    assert (setup.module.monitor, trainer.global_step, len(set(checkpoint.best_k_models.values()))) == (
        "valid/loss",
        9,
        3,
    )
    worst = max(checkpoint.best_k_models, key=checkpoint.best_k_models.get)
    for path in (worst, checkpoint.best_model_path):
        (scores,) = trainer.validate(setup.module, setup.data, ckpt_path=path, verbose=False)
        assert scores["valid/loss"] == pytest.approx(float(checkpoint.best_k_models[path]))
    assert "test/recording_macro_f1" in trainer.test(setup.module, setup.data, verbose=False)[0]
    setup.model().save(tmp_path / "model.ckpt")
    loaded = violinid.load(tmp_path / "model.ckpt")
    assert torch.equal(loaded.identifier.network.head.linear.weight, setup.module.network.head.linear.weight)
    assert loaded.identify(players / "unseen/ann.flac").performer in ("ann", "bo", "cy")


def test_early_stopping(fit):
    stopping = EarlyStopping("valid/loss", min_delta=100, patience=2)
    _, trainer, steps = fit(callbacks=[stopping], max_epochs=20)
    assert (stopping.stopped_epoch, trainer.current_epoch, len(steps)) == (2, 3, 9)


def test_max_steps_ends_training_and_the_cosine_follows_it(fit):
    _, trainer, steps = fit(max_steps=7)
    assert (trainer.global_step, len(steps)) == (7, 7)
    expected = 1e-4 * (1 + np.cos(np.pi * np.array([0, 3, 6]) / 7)) / 2
    assert [step["rate"] for step in steps[::3]] == pytest.approx(expected)


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
def test_gradient_clipping(precision, fit):
    free = fit(PLAIN_SGD, max_epochs=1, precision=precision)[2]
    clipped = fit(PLAIN_SGD, max_epochs=1, precision=precision, gradient_clip_val=0.01)[2]
    assert min(step["moved"] for step in free) > 0.01
    assert [step["moved"] for step in clipped] == pytest.approx([0.1 * 0.01] * 3, rel=0.01)
    assert fit(max_epochs=1, precision=precision, gradient_clip_val=0.01)[2][0]["optimizer"] == "Adam"


def test_gradient_accumulation(fit):
    _, trainer, steps = fit(max_epochs=2, accumulate_grad_batches=3)
    assert (trainer.global_step, [step["moved"] > 0 for step in steps]) == (2, [False, False, True] * 2)


def clips_of(steps, epoch):
    return [clip for step in steps if step["epoch"] == epoch for clip in step["clips"]]


def test_crops_differ_between_epochs_and_two_processes_see_each_once(fit, tmp_path):
    alone = fit({"crops_per_track": 3}, max_epochs=2)[2]  # Nine clips a rank would end in a batch of one.
    assert len(set(clips_of(alone, 0) + clips_of(alone, 1))) == 2 * 18
    fit({"crops_per_track": 3}, max_epochs=2, devices=2, strategy="ddp_spawn")
    first, second = (torch.load(tmp_path / f"rank{rank}.pt") for rank in range(2))
    for epoch in range(2):
        assert clips_of(first, epoch) + clips_of(second, epoch) == pytest.approx(clips_of(alone, epoch), abs=1e-3)
    assert first[-1]["bias"] == second[-1]["bias"]


@pytest.mark.parametrize("ranks", [1, 2, 3, 8])
@pytest.mark.parametrize("clips", [1, 5, 9, 16])
def test_ranks_get_equal_shares_and_each_crop_counts_once(clips, ranks):
    def crops(epoch):
        return np.arange(clips), np.full(clips, epoch)

    shares = [list(CropSampler(crops, ranks, rank, 7, batch_size=4)) for rank in range(ranks)]
    (length,) = {len(share) for share in shares}
    assert length % 4 != 1
    counted = Counter(crop[:2] for share in shares for crop in share if crop.weight)
    assert counted == Counter((track, 7) for track in range(clips))


def test_setup_refuses_what_the_trainer_decides(players):
    with pytest.raises(violinid.ViolinidError, match=r"trainer\.max_steps would do nothing"):
        violinid.setup(players / "takes.csv", model=Small, trainer={"max_steps": 3})
