"""ONNX files against torch."""

import json

import numpy as np
import onnxruntime
import pytest
import torch
from helpers import BACKBONES, run, small

from violinid.analysis.section import Preparation
from violinid.core.hardware import Compute
from violinid.inference.model import Model
from violinid.methods.network import NetworkIdentifier


@pytest.mark.parametrize("name", BACKBONES)
def test_onnx_runtime_matches_torch(name, tmp_path):
    network, batch = small(name)
    with torch.no_grad():
        for norm in (each for each in network.modules() if isinstance(each, torch.nn.modules.batchnorm._BatchNorm)):
            norm.momentum = 0.9  # Statistics that fit the clips keep the outputs from fading to nothing.
        batch = torch.cat([batch, batch[:1].roll(999, -1) / 2 + batch[1:] / 2])
        network(batch)
        embeddings = network.eval().backbone(batch)
        if network.backbone.neighbours:
            network.head.remember(embeddings[:2].repeat(11, 1), torch.arange(2).repeat(11))
        logits = network(batch)
    assert (embeddings[0] - embeddings[1]).abs().max() > 0.02
    Model(NetworkIdentifier(network, "mean", Compute()), Preparation()).save(tmp_path / "model.ckpt")
    said = run("export", tmp_path / "model.ckpt", "--out", tmp_path / "net.onnx")
    assert ("Left to the caller" in said.out, said.err) == (True, "")

    session = onnxruntime.InferenceSession(tmp_path / "net.onnx")
    found = session.run(["logits", "embeddings"], {"clips": batch.numpy()})  # It was traced with another batch size.
    np.testing.assert_allclose(found[0], logits, atol=1e-3, rtol=0)
    np.testing.assert_allclose(found[1], embeddings, atol=1e-3, rtol=1e-3)
    metadata = session.get_modelmeta().custom_metadata_map
    assert json.loads(metadata["classes"]) == ["low", "high"]
    assert (int(metadata["sample_rate"]), int(metadata["clip_samples"])) == (network.backbone.rate, batch.shape[-1])


def test_only_a_network_is_exported(fusion_run, tmp_path):
    assert "Only a network" in run("export", fusion_run, "--out", tmp_path / "net.onnx", status=1).err
