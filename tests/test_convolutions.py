"""Each shortcut against the stock convolution, in its values and in all three gradients."""

import copy

import pytest
import torch
from torch.nn import functional

from violinid.hardware import autocast
from violinid.networks import winograd
from violinid.networks.conv_norm import ConvNorm
from violinid.networks.convolution import convolve
from violinid.networks.tall_filters import TallConvNorm


def assert_same_function(ours, stock, image_shape, weight_shape):
    torch.manual_seed(0)
    inputs = [torch.randn(shape, requires_grad=True) for shape in (image_shape, weight_shape, weight_shape[:1])]
    exact = [each.detach().double().requires_grad_() for each in inputs]
    output, wanted = ours(*inputs), stock(*exact)
    with torch.no_grad():
        inferred = ours(*inputs)
    direction = torch.randn(wanted.shape)
    found = [inferred, output, *torch.autograd.grad(output, inputs, direction)]
    expected = [wanted, wanted, *torch.autograd.grad(wanted, exact, direction.double())]
    for one, other in zip(found, expected, strict=True):
        assert one.shape == other.shape
        assert (one - other).abs().max() < 2e-5 * other.abs().max()


@pytest.mark.parametrize("shape", [(1, 64, 48, 453), (5, 96, 15, 14), (37, 64, 8, 8), (2, 64, 4, 2100)])
def test_winograd_on_ragged_tiles_and_bands(shape):
    assert winograd.repays(torch.empty(shape))
    assert_same_function(
        lambda *inputs: convolve(*inputs, (1, 1), (1, 1)).relu_() - convolve(*inputs, (1, 1), (1, 1)).neg_().relu_(),
        lambda *inputs: functional.conv2d(*inputs, padding=1),
        shape,
        (72, shape[1], 3, 3),
    )


@pytest.mark.parametrize(("channels", "stride"), [(1, (1, 1)), (6, (2, 2)), (32, (2, 1))])
def test_convolutions_as_matrix_products(channels, stride):
    assert_same_function(
        lambda *inputs: convolve(*inputs, stride, (1, 1)),
        lambda *inputs: functional.conv2d(*inputs, stride, 1),
        (3, channels, 11, 13),
        (8, channels, 3, 3),
    )


@pytest.mark.parametrize(("height", "filter_height"), [(96, 67), (96, 38), (45, 31), (45, 18)])
def test_tall_filters_of_odd_and_even_heights(height, filter_height):
    assert_same_function(
        TallConvNorm(5, (filter_height, 7), height).convolve_and_pool,
        lambda *inputs: functional.conv2d(*inputs, padding=(0, 3)).amax(2, keepdim=True),
        (3, 1, height, 35),
        (5, 1, filter_height, 7),
    )


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("bf16", 0.15)])
def test_pooling_before_the_norm_keeps_the_gradients(precision, tolerance):
    torch.manual_seed(0)
    fast = ConvNorm(1, 16, pool=(2, 3))
    fast.norm.weight.data.normal_()
    plain = copy.deepcopy(fast)
    plain.as_written = True
    image = torch.randn(3, 1, 21, 32, requires_grad=True)  # The pool leaves a row and two columns out.
    with autocast(image.device, precision):
        output = fast(image)
    found = torch.autograd.grad(output.float().sum(), [image, fast.conv.weight, fast.norm.weight])
    expected = torch.autograd.grad(plain(image).sum(), [image, plain.conv.weight, plain.norm.weight])
    for one, other in zip(found, expected, strict=True):
        assert (one - other).norm() < tolerance * other.norm()
