"""The contract that every backbone keeps, and parity with the original networks."""

import copy
import json
import runpy
import subprocess
import sys
import warnings

import numpy as np
import pytest
import soundfile
import torch
from helpers import BACKBONES, small, without_dropout
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional

import violinid
from violinid.accelerate.swap import accelerate
from violinid.analysis.section import AS_RECORDED
from violinid.core.hardware import Compute
from violinid.core.task import Task
from violinid.core.tensor_files import load_tensors
from violinid.inference.model import Model
from violinid.methods.network import NetworkIdentifier
from violinid.networks.front_ends import MelodyImage, SingerFrontEnd
from violinid.networks.network import Network
from violinid.networks.registry import backbone_names
from violinid.networks.upstream import import_upstream

CPU = torch.device("cpu")
TAGGER_FOLDERS = ("fcn", "musicnn", "musicnn_msd", "crnn", "se", "short_res", "attention", "hcnn")
PUBLISHED = [
    f"{data}/{net}"
    for data in ("jamendo", "msd", "mtat")
    for net in ("crnn", "fcn", "musicnn")
    if (data, net) != ("msd", "musicnn")
]


def test_every_backbone_is_under_contract():
    assert sorted(backbone_names()) == sorted(BACKBONES)


@pytest.mark.parametrize(
    ("name", "arguments", "count"),
    [(name, {}, row[1]) for name, row in BACKBONES.items()] + [("musicnn", {"wide": True}, 7_972_000)],
)
def test_parameter_count(name, arguments, count):
    network = Network(name, arguments, Task([str(number) for number in range(BACKBONES[name][0])]))
    assert sum(parameter.numel() for parameter in network.parameters()) == count


@pytest.mark.parametrize("name", BACKBONES)
def test_contract(name, tmp_path):
    network, batch = small(name)
    accelerate(network)
    labels = torch.tensor([0, 1])
    optimiser = torch.optim.Adam(without_dropout(network).parameters(), 3e-4 if name == "self_attention" else 3e-3)
    for _ in range(40):
        loss = functional.cross_entropy(network(batch), labels)
        if loss < 0.05:
            break
        optimiser.zero_grad()
        loss.backward()
        assert all(parameter.grad is not None for parameter in network.parameters())
        optimiser.step()
    assert loss < 0.05, "it cannot overfit two clips"

    before = copy.deepcopy(network.backbone.state_dict())
    network.swap_head(Task(["a", "b", "c"]))
    torch.testing.assert_close(network.backbone.state_dict(), before, rtol=0, atol=0)
    Model(NetworkIdentifier(network, "mean", Compute()), AS_RECORDED).save(tmp_path / "model.ckpt")
    loaded = violinid.load(tmp_path / "model.ckpt", "cpu").identifier.network
    with torch.no_grad():
        assert network(batch).shape == (2, 3)
        assert torch.equal(accelerate(loaded)(batch), network(batch))


@pytest.mark.parametrize("arguments", [{"samples": 16_000}, {"mels": 48}])
def test_an_input_too_small_for_the_pools_is_named(arguments):
    network = Network("fcn", arguments, Task(["a", "b"]))
    with pytest.raises(violinid.ViolinidError, match="more `samples` or `mels`"):
        network.check()


def test_importing_the_backbones_loads_no_kernels():
    script = (
        "import sys, violinid.networks.network; from violinid.networks.registry import *;"
        "[backbone_class(name) for name in backbone_names()]; print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "violinid.networks.backbones.musicnn" in loaded
    assert not {"numba", "violinid.accelerate", "pytorch_lightning", "transformers"} & set(loaded)


@pytest.mark.parametrize("name", BACKBONES)
def test_every_layer_is_called_and_the_network_can_be_traced(name):
    network, batch = small(name)
    layers = {layer for layer in network.modules() if not list(layer.children())}
    called = set()
    hooks = [layer.register_forward_hook(lambda layer, *_: called.add(layer)) for layer in layers]
    with torch.no_grad():
        expected = network.eval()(batch[1:])
        assert called == layers
        for hook in hooks:
            hook.remove()
        with warnings.catch_warnings(action="ignore"):
            assert torch.allclose(make_fx(network)(batch[:1])(batch[1:]), expected)


def test_front_ends_stay_float32_under_bf16():
    network, batch = small("musicnn")
    exact = network.eval().backbone.stages.front(batch)
    with Compute(CPU, "bf16").autocast():
        assert torch.equal(network.backbone.stages.front(batch), exact)


@pytest.mark.parametrize("entry", [f"standin/{folder}" for folder in TAGGER_FOLDERS] + PUBLISHED)
def test_parity_with_the_original_networks(entry, real_data):
    expected = json.loads((real_data / "parity/expected.json").read_text())[entry]
    source, folder = entry.split("/")
    if source == "standin":
        weights = runpy.run_path(str(real_data.parent / "tools/standin_checkpoint.py"))["standin"](folder)
    else:
        weights = load_tensors(real_data / "published" / entry / "best_model.pth")
    wave, _ = soundfile.read(real_data / "parity/violin_16k.wav", expected["samples"], dtype="float32")
    with torch.no_grad():
        network = import_upstream(weights, None)
        logits = np.array([prepare(network)(torch.from_numpy(wave)[None])[0] for prepare in (copy.copy, accelerate)])
    assert np.abs(logits - expected["logits"]).max() < 1e-3 * np.abs(expected["logits"]).max()


def test_melody_rows_line_up_with_mel_rows_and_stay_empty_when_unvoiced():
    for frequency in (440.0, 1234.0):
        wave = torch.sin(2 * torch.pi * frequency * torch.arange(8000) / 16_000)[None]
        pitch = torch.full((1, 8000), frequency)
        pitch[:, 4000:] = 0
        image = MelodyImage()(pitch)
        assert abs(image[0, :, 5].argmax() - SingerFrontEnd()(wave)[0, :, 5].argmax()) <= 1
        assert image[0, :, 5].sum() == 1
        assert image[0, :, 20:].sum() == 0


def test_knn_head_decides_by_its_neighbours_and_not_its_linear_layer():
    head = Network("attention_crnn_knn", {"k": 3}, Task(["a", "b"])).head.eval()
    head.linear.bias.data = torch.tensor([100.0, 0.0])
    head.remember(torch.eye(32)[[0, 0, 1, 1, 1]], torch.tensor([0, 0, 1, 1, 1]))
    assert head(torch.eye(32)[[1, 0]]).argmax(1).tolist() == [1, 0]
