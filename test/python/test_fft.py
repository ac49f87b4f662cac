"""Long kernels under fast math: the hosts reach the Fourier transforms, and agree with peers."""

import contextlib

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import convops
import convops.torch

# Of the root mean square of a result.
TOLERANCE = 3e-6

# The input's shape, the weights', and the keywords.
LAYERS = {
    "depthwise": ((2, 3, 2500), (3, 1, 1024), {"groups": 3, "padding": 512}),
    "as_long_as_the_signal": ((1, 9, 600), (9, 1, 600), {"groups": 9, "padding": 599}),
    "dense": ((1, 8, 4000), (12, 8, 200), {"padding": 100}),
    "grouped_and_strided": ((1, 4, 6000), (6, 2, 700), {"groups": 2, "stride": 2}),
    "image": ((1, 2, 40, 70), (2, 1, 63, 63), {"groups": 2, "padding": 31}),
}


def assert_close(got, expected):
    got, expected = np.asarray(got, np.float64), np.asarray(expected)
    assert got.shape == expected.shape
    assert np.abs(got - expected).max() <= TOLERANCE * np.sqrt(np.square(expected).mean())


def operands(name):
    torch.manual_seed(0)
    x_shape, w_shape, keywords = LAYERS[name]
    return torch.randn(x_shape), torch.randn(w_shape), f"conv{len(x_shape) - 2}d", keywords


def are_transforms(instances):
    return [".fft_" in name for name in instances]


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("name", LAYERS)
def test_all_three_directions_agree_with_pytorch(name, channels_last, instances):
    x, w, function, keywords = operands(name)
    if channels_last:
        x = x.movedim(1, -1).contiguous().movedim(-1, 1)

    def results(module, dtype):
        inputs = [tensor.to(dtype).requires_grad_() for tensor in (x, w)]
        y = getattr(module, function)(*inputs, **keywords)
        weighting = torch.randn(y.shape, generator=torch.Generator().manual_seed(1))
        return y.detach(), *torch.autograd.grad(y, inputs, weighting.to(dtype))

    convops.torch.set_math("fast")
    wanted = results(F, torch.float64)
    for got, expected in zip(results(convops.torch, torch.float32), wanted, strict=True):
        assert_close(got, expected)
    assert are_transforms(instances) == [True] * 3


@pytest.mark.parametrize("name", ["depthwise", "dense", "image"])
def test_packed_weights_give_the_same_results(name, instances):
    x, w, function, keywords = operands(name)
    expected = getattr(F, function)(x.double(), w.double(), **keywords)
    convops.torch.set_math("fast")
    for scope in (contextlib.nullcontext(), convops.torch.constant_weights()):
        with scope:
            for _ in range(2):
                assert_close(getattr(convops.torch, function)(x, w, **keywords), expected)
    assert are_transforms(instances) == [True] * 4


def test_arrays_and_graphs_agree_with_numpy(instances):
    random = np.random.default_rng(0)
    x = random.standard_normal((1, 1, 30000), np.float32)
    w = random.standard_normal((1, 1, 3001), np.float32)
    expected = np.correlate(x[0, 0].astype(np.float64), w[0, 0].astype(np.float64), "same")
    assert_close(convops.conv(x, w, pad=1500, math="winograd")[0, 0], expected)
    convops.conv(x, w, pad=1500)
    assert are_transforms(instances) == [True, False]

    node = {"op": "conv", "inputs": ["x", "w"], "outputs": ["y"], "pad": 1500}
    inputs = [{"name": "x", "shape": [1, 1, None]}]
    graph = convops.Graph({"inputs": inputs, "nodes": [node], "outputs": ["y"]}, {"w": w})
    assert_close(graph(x, math="fast")[0, 0], expected)
    assert any(are_transforms(step.instance for step in graph.plan(x.shape, math="fast").steps))


def test_a_graph_does_not_cut_a_large_filter_into_bands():
    nodes = [
        {"op": "multiply", "inputs": ["x", "x"], "outputs": ["y"]},
        {"op": "conv", "inputs": ["y", "blur"], "outputs": ["z"], "pad": 7, "groups": 3},
        {"op": "conv", "inputs": ["z", "mix"], "outputs": ["out"]},
    ]
    shape = [1, 3, 2048, 2048]
    description = {"inputs": [{"name": "x", "shape": shape}], "nodes": nodes, "outputs": ["out"]}
    weights = {"blur": np.ones((3, 1, 15, 15), "f"), "mix": np.ones((8, 3, 1, 1), "f")}
    step = convops.Graph(description, weights).plan(shape, math="fast").steps[1]
    assert ".fft_" in step.instance
    assert step.problem["input"] == shape


@pytest.mark.parametrize("name", ["depthwise", "dense", "image"])
def test_float64_keeps_its_precision(name, instances):
    x, w, function, keywords = operands(name)
    x, w = x.double() / 3, w.double() / 3
    expected = getattr(F, function)(x, w, **keywords).numpy()
    padding, groups = keywords["padding"], keywords.get("groups", 1)
    got = convops.conv(x.numpy(), w.numpy(), pad=padding, groups=groups, math="fast")
    assert np.abs(got - expected).max() <= 1e-13 * expected.std()
    assert are_transforms(instances) == [True]
