"""The GPU path. With a card these tests run on it; without one, fake tensors check where everything is placed."""

import logging
import threading
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import BACKBONES, SMALL, json_lines, run, small
from submitit.core.utils import FailedJobError
from torch._subclasses.fake_tensor import FakeTensorMode

from violinid import ViolinidError
from violinid.accelerate.swap import accelerate, running_copy
from violinid.analysis.section import Preparation, cut
from violinid.audio.accompanist import accompany
from violinid.audio.acoustics import at_level
from violinid.core import hardware
from violinid.core.hardware import Compute, pick_device
from violinid.core.parallel import threaded
from violinid.core.settings import EFFECTS
from violinid.core.take import Take
from violinid.data.synth import RATE, Piece, Player, perform
from violinid.networks.batches import infer
from violinid.training.augmentation import augment

needs_gpu = pytest.mark.skipif(pick_device().type == "cpu", reason="there is no GPU")


@pytest.mark.parametrize("name", BACKBONES)
def test_nothing_in_a_network_stays_behind_on_the_cpu(name, monkeypatch):
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # The meta device has none.
    network, batch = small(name)
    held = dict(accelerate(network).named_parameters()) | dict(network.named_buffers())
    with FakeTensorMode(allow_non_fake_inputs=True):  # It refuses to mix devices.
        moved = {key: torch.empty(each.shape, dtype=each.dtype, device="meta") for key, each in held.items()}
        for mode in (True, False):
            logits = torch.func.functional_call(network.train(mode), moved, torch.empty(batch.shape, device="meta"))
            assert (logits.shape, logits.device.type) == ((2, 2), "meta")


def test_augmentation_stays_on_the_device():
    chances = dict.fromkeys(set(EFFECTS) - {"codec", "accompaniment"}, 1.0)  # These look at values, which fakes lack.
    with FakeTensorMode():
        assert augment(torch.empty(2, 16_000, device="cuda"), 16_000, chances).is_cuda


@pytest.fixture
def old_card(monkeypatch):
    def no_kernels(*arguments, **keywords):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore advice.")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernels)
    monkeypatch.setattr(hardware, "log", logging.getLogger("old card"))
    return pick_device.__wrapped__


def test_a_card_without_kernels_is_passed_over_with_the_reason(old_card, caplog):
    assert old_card("auto").type == "cpu"
    assert "no kernel image" in caplog.text
    with pytest.raises(ViolinidError, match="no kernel image"):
        old_card("cuda")


def test_auto_tries_apples_gpu(monkeypatch):
    tried = []
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(hardware, "_fault", lambda name: tried.append(name) or "absent")
    pick_device.__wrapped__("auto")
    assert tried == ["mps"]


@pytest.mark.parametrize(("precision", "tf32"), [("auto", True), ("bf16", True), ("float32", False)])
def test_float32_turns_tf32_off(precision, tf32, monkeypatch):
    monkeypatch.setattr(torch.backends, "cudnn", SimpleNamespace(allow_tf32=not tf32))
    monkeypatch.setattr(torch.backends.cuda, "matmul", SimpleNamespace(allow_tf32=not tf32))
    Compute(torch.device("cuda"), precision).tune_gpu()
    assert torch.backends.cudnn.allow_tf32 == torch.backends.cuda.matmul.allow_tf32 == tf32


def test_one_thread_drives_a_gpu(monkeypatch):
    def module(batch):
        return torch.tensor([threading.get_ident() % 2**20, batch.device.type == "meta"])

    monkeypatch.setattr(Compute, "autocast", lambda self: torch.no_grad())
    compute = Compute(torch.device("meta"), "float32")
    (output,) = {tuple(each.tolist()) for each in threaded(lambda _: compute.run(module, torch.ones(1)), range(20))}
    assert output[1] == 1


def test_the_slurm_launcher_asks_for_the_gpus_and_for_another_turn(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    for name in ("sbatch", "srun"):
        (tmp_path / "bin" / name).write_text(f'#!/bin/sh\ncp "$1" {tmp_path}/job.sh\nexit 1\n')
        (tmp_path / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    arguments = ["train", "-m", "trainer.devices=2", "hydra/launcher=slurm", "--out", tmp_path / "sweep"]
    with pytest.raises(FailedJobError):
        run(*arguments)
    script = (tmp_path / "job.sh").read_text()
    assert {"#SBATCH --gpus-per-node=2", "#SBATCH --ntasks-per-node=1", "#SBATCH --time=1440"} <= set(
        script.splitlines()
    )
    assert "max_num_timeout: 30" in (tmp_path / "sweep/multirun.yaml").read_text()


@needs_gpu
@pytest.mark.parametrize("name", BACKBONES)
def test_a_gpu_computes_what_the_cpu_does(name):
    network, batch = small(name)
    exact = Compute(pick_device(), "float32")
    with torch.no_grad():
        expected = network.eval()(batch)
    torch.testing.assert_close(
        infer(running_copy(network, exact), batch.numpy(), exact), expected, atol=1e-3, rtol=1e-3
    )


@needs_gpu
def test_a_gpu_tracks_finds_and_separates_the_violin_as_the_cpu_does():
    rng = np.random.default_rng(0)
    violin = perform(Player(), Piece.compose(30, rng, lowest=62), rng).samples
    mixture = violin + at_level(accompany(len(violin), RATE, rng), violin, 0)
    on_cpu, on_gpu = (
        next(cut([mixture], RATE, Take(None), Preparation(device=Compute(pick_device(name)).analysis_device)))
        for name in ("cpu", "gpu")
    )
    np.testing.assert_allclose(on_gpu.kept, on_cpu.kept, atol=0.05)
    assert np.mean(np.abs(on_gpu.pitch.midi - on_cpu.pitch.midi)[on_cpu.pitch.voiced] < 0.01) > 0.99
    rest, expected = on_gpu.stems()[1], on_cpu.stems()[1]
    assert (rest - expected).std() < 0.02 * expected.std()


@needs_gpu
@pytest.mark.parametrize(
    "settings",
    [[*SMALL, *(f"augment.{name}=0.5" for name in EFFECTS)], ["model=crnnm", "training.epochs=1"], ["pretrained=none"]],
)
def test_a_model_from_a_gpu_answers_alike_on_the_cpu(settings, players, tmp_path):
    run("finetune", players / "takes.csv", *settings, "split.folds=1", "trainer.precision=float32", "--out", tmp_path)
    on_gpu, on_cpu = (
        json_lines(run("identify", tmp_path, players / "unseen", "--json", "--device", name)) for name in ("gpu", "cpu")
    )
    for one, other in zip(on_gpu, on_cpu, strict=True):
        assert one["probabilities"] == pytest.approx(other["probabilities"], abs=0.02)
