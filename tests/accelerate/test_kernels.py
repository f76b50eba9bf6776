"""Each shortcut against torch's own layers in float64: the values, every gradient and the norms' statistics."""

import copy
import multiprocessing

import pytest
import torch
from torch.nn import functional

from violinid.accelerate import threads, winograd
from violinid.accelerate.convolution import convolve
from violinid.accelerate.swap import accelerate
from violinid.core.hardware import Compute
from violinid.networks.blocks import ConvNorm, Residual, SingerBlock


def tall(height, bands):
    return ConvNorm(1, 5, (height, 7), pool=(bands - height + 1, 1), padding=(0, 3))


# Images whose last rows and columns the pool leaves out, with channels that fill no whole vector.
LAYERS = {
    "plain": (lambda: ConvNorm(12, 21), (3, 12, 9, 14)),
    "pooled": (lambda: ConvNorm(12, 70, pool=(2, 3)), (3, 12, 21, 32)),
    "mel": (lambda: ConvNorm(1, 16, pool=(2, 4)), (3, 1, 23, 75)),
    "first": (lambda: ConvNorm(6, 40, pool=(2, 2)), (3, 6, 24, 13)),
    "tall": (lambda: tall(67, 96), (3, 1, 96, 35)),
    "tall on an odd height": (lambda: tall(31, 45), (3, 1, 45, 35)),
    "tall with even places": (lambda: tall(18, 45), (3, 1, 45, 35)),
    "tall on a taller image": (lambda: tall(18, 25), (3, 1, 45, 35)),
    "first with another kernel": (lambda: ConvNorm(1, 16, (5, 1), pool=(2, 4)), (3, 1, 23, 75)),
    "strided residual": (lambda: Residual(12, 20, stride=(2, 2)), (3, 12, 13, 18)),
    "gated residual": (lambda: Residual(20, 20, pool=(1, 3), kernel=(1, 3), project=False, gated=True), (3, 20, 1, 50)),
    "singer": (lambda: SingerBlock(12, 20, (4, 2)), (3, 12, 18, 15)),
}


@pytest.fixture(params=[1, 5])
def thread_count(request):
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    yield
    torch.set_num_threads(before)


@pytest.mark.parametrize(
    ("shape", "kernel", "stride"),
    [
        ((1, 64, 48, 453), (3, 3), (1, 1)),
        ((37, 33, 8, 7), (3, 3), (1, 1)),
        ((3, 16, 1, 2), (3, 3), (1, 1)),
        ((4, 16, 31, 58), (3, 3), (2, 2)),
        ((4, 16, 5, 118), (3, 3), (2, 1)),
        ((2, 24, 1, 4001), (1, 3), (1, 1)),
        ((7, 51, 1, 188), (1, 7), (1, 1)),
        ((3, 16, 1, 1), (1, 1), (1, 1)),
        ((3, 1, 11, 13), (3, 3), (1, 1)),
        ((3, 6, 11, 13), (3, 3), (2, 2)),
    ],
)
def test_convolutions_on_ragged_tiles_and_bands(shape, kernel, stride, thread_count, monkeypatch):
    monkeypatch.setattr(winograd, "LEAST_SAVING", 0)
    torch.manual_seed(0)
    inputs = [torch.randn(each, requires_grad=True) for each in (shape, (72, shape[1], *kernel))]
    exact = [each.detach().double().requires_grad_() for each in inputs]
    padding = kernel[0] // 2, kernel[1] // 2
    output, wanted = convolve(*inputs, stride, padding), functional.conv2d(*exact, None, stride, padding)
    direction = torch.randn(wanted.shape)
    found = [output, *torch.autograd.grad(output, inputs, direction)]
    for one, other in zip(found, [wanted, *torch.autograd.grad(wanted, exact, direction.double())], strict=True):
        assert one.shape == other.shape
        assert (one - other).abs().max() < 2e-5 * other.abs().max()


def layer_and_image(name):
    torch.manual_seed(0)
    build, shape = LAYERS[name]
    layer = build()
    for module in layer.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            for values in (module.weight.data, module.bias.data, module.running_mean):
                values.normal_()  # Pooling does not commute with a negative scale.
        elif isinstance(module, torch.nn.Dropout):
            module.p = 0
    image = torch.randn(shape) + 0.5
    image[0] = -1  # Silence: every window is a tie, and only one of its places may get the gradient.
    return layer, image


def results(layer, image, precision="float32"):
    image = image.clone().requires_grad_()
    with Compute(image.device, precision).autocast():
        output = layer(image)
        with torch.no_grad():
            inferred = copy.deepcopy(layer).eval()(image)
    direction = torch.linspace(-1, 2, output.numel()).view(output.shape)
    grad_image, *grad_weights = torch.autograd.grad((output * direction).sum(), [image, *layer.parameters()])
    statistics = [value for name, value in layer.named_buffers() if "running" in name]
    statistics += [value[None] for name, value in layer.named_buffers() if "tracked" in name]
    # Which of the tied places is free, so the silent clip is compared by its sum.
    grad_image = torch.cat([grad_image[0].sum()[None] / 10, grad_image[1:].flatten()])
    return output, inferred, grad_image, torch.cat([each.flatten() for each in grad_weights]), torch.cat(statistics)


def assert_as_plain(layer, image, tolerance, precision="float32"):
    plain = copy.deepcopy(layer).double()
    accelerate(layer)
    assert type(layer) is not type(plain)
    for one, other in zip(results(layer, image, precision), results(plain, image.double()), strict=True):
        assert one.shape == other.shape
        assert (one - other).norm() < tolerance * other.norm()


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("name", LAYERS)
def test_layers_compute_what_the_written_order_does(name, training, thread_count):
    layer, image = layer_and_image(name)
    assert_as_plain(layer.train(training), image, 1e-4)


@pytest.mark.parametrize(
    "option", [{"momentum": None}, {"momentum": 0.7}, {"affine": False}, {"track_running_stats": False}]
)
@pytest.mark.parametrize("name", ["pooled", "mel", "strided residual", "singer"])
def test_every_kind_of_batch_norm_learns_as_it_does_in_torch(name, option):
    plain, image = layer_and_image(name)
    for block in [block for block in plain.modules() if hasattr(block, "norm")]:
        block.norm = torch.nn.BatchNorm2d(block.norm.num_features, **option)
    fast = accelerate(copy.deepcopy(plain))
    for layer in (plain, fast):
        for scale in (1, 3, 2):
            layer(image * scale)
    torch.testing.assert_close(fast.state_dict(), plain.state_dict(), rtol=1e-4, atol=1e-4)
    torch.testing.assert_close(fast.eval()(image), plain.eval()(image), rtol=1e-3, atol=1e-3)


def test_a_block_that_was_hooked_or_altered_stays_plain():
    hooked, altered = (layer_and_image("strided residual") for _ in range(2))
    calls = []
    hooked[0].second.norm.register_forward_hook(lambda *arguments: calls.append(1))
    altered[0].relu = torch.nn.GELU()
    for layer, image in (hooked, altered):
        expected = layer(image)
        torch.testing.assert_close(accelerate(layer)(image), expected, rtol=1e-3, atol=1e-3)
    assert calls == [1, 1]


@pytest.mark.parametrize("name", LAYERS)
def test_layers_in_bf16(name):
    assert_as_plain(*layer_and_image(name), 0.15, "bf16")


@pytest.mark.parametrize("name", LAYERS)
def test_layers_by_the_path_of_a_gpu(name):
    layer, image = layer_and_image(name)
    assert_as_plain(layer.double(), image.double(), 1e-9)  # The compiled loops do not take float64 either.


@pytest.mark.parametrize("name", LAYERS)
def test_a_diverged_value_is_not_pooled_away(name):
    layer, image = layer_and_image(name)
    image[1, 0, 0, 0] = torch.nan
    with torch.no_grad():
        assert accelerate(layer).eval()(image).isnan().flatten(1).any(1).tolist() == [False, True, False]


@pytest.mark.parametrize("openmp", [True, False])
def test_spread_keeps_order_and_passes_errors_on(openmp, thread_count, monkeypatch):
    if not openmp:
        monkeypatch.setattr(threads, "_parallel_region", None)
    assert [number for part in threads.spread(range, 13) for number in part] == list(range(13))
    with pytest.raises(ZeroDivisionError):
        threads.spread(lambda _, stop: 1 / (13 - stop), 13)


def total_on_one_thread(name):
    torch.set_num_threads(1)
    layer, image = layer_and_image(name)
    return accelerate(layer)(image).sum().item()


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_worker_runs_a_layer_that_its_parent_has_run():
    layer, image = layer_and_image("pooled")
    total = accelerate(layer)(image).sum().item()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(total_on_one_thread, ["pooled"]).get(60) == pytest.approx(total)
