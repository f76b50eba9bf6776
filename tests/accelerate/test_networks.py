import copy

import pytest
import torch
from helpers import small, without_dropout

from violinid.accelerate.swap import accelerate
from violinid.core.hardware import Compute


@pytest.mark.parametrize("name", ["crnn", "musicnn", "sample_cnn", "short_chunk_cnn", "harmonic_cnn", "attention_crnn"])
def test_fast_path_computes_what_the_written_order_does(name):
    fast, batch = small(name)
    batch = torch.cat([batch, 0.1 * torch.randn_like(batch[:1])]).double()
    for module in without_dropout(fast).modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.weight.data.normal_()  # Pooling does not commute with a negative scale.
    plain = copy.deepcopy(fast)
    assert list(accelerate(fast).state_dict()) == list(plain.state_dict())
    for network in (fast, plain):
        network(batch.float()).square().sum().backward()
    gradients = [torch.cat([each.grad.flatten() for each in network.parameters()]) for network in (fast, plain)]
    assert (gradients[0] - gradients[1]).norm() < 0.02 * gradients[1].norm()
    for (key, ours), theirs in zip(fast.state_dict().items(), plain.state_dict().values(), strict=True):
        if "running" in key:
            torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=1e-3)
    with torch.no_grad():
        torch.testing.assert_close(fast.eval()(batch.float()), plain.eval()(batch.float()), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("name", ["musicnn", "crnn", "self_attention", "crnnm"])
def test_bf16_trains_and_stays_close_to_float32(name):
    network, batch = small(name)
    accelerate(network)
    with Compute(precision="bf16").autocast():
        network(batch).sum().backward()
        assert all(parameter.grad.isfinite().all() for parameter in network.parameters())
    with torch.no_grad():
        exact = network.eval()(batch)
        with Compute(precision="bf16").autocast():
            torch.testing.assert_close(network(batch), exact, rtol=0.1, atol=0.1)


def test_filters_of_one_channel_respond_channels_last():
    layer = accelerate(torch.nn.Conv2d(1, 8, 3))
    assert layer(torch.randn(2, 1, 9, 9)).is_contiguous(memory_format=torch.channels_last)
