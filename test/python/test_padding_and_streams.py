"""Padding that repeats the input, the activations that come with it, and causal streams."""

import numpy as np
import onnx
import pytest
import torch
from onnx_sessions import assert_close, checked_groups, normal, parse, plugin, stock, weights
from torch.nn import functional as F

import convops
import convops.torch

MODES = ["reflect", "replicate", "circular"]


def close(got, expected):
    np.testing.assert_allclose(got, expected.detach().numpy(), rtol=1e-5, atol=2e-5)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("channels", "groups"), [(3, 1), (3, 3), (32, 1), (32, 32)])
def test_padding_and_its_gradients_are_those_of_pytorch(mode, channels, groups):
    x, w = normal(2, channels, 9, 11), weights(channels, channels // groups, 3, 4)
    window = {"pad": (2, 1), "pad_end": (0, 5), "stride": (2, 1), "groups": groups}
    tensors = [torch.from_numpy(array).double().requires_grad_() for array in (x, w)]
    padded = F.pad(tensors[0], (1, 5, 2, 0), mode=mode)
    expected = F.conv2d(padded, tensors[1], stride=(2, 1), groups=groups)
    grad = normal(*expected.shape, seed=1)
    expected.backward(torch.from_numpy(grad))

    close(convops.conv(x, w, pad_with=mode, **window), expected)
    close(convops.conv_grad_input(grad, w, x.shape, pad_with=mode, **window), tensors[0].grad)
    close(convops.conv_grad_weights(grad, x, w.shape, pad_with=mode, **window), tensors[1].grad)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pad_with": "reflect", "pad": 4}, r"pad\[0\] \(4\) must be at most 3 with reflect"),
        ({"pad_with": "circular", "pad_end": 5}, r"pad_end\[0\] \(5\) must be at most 4"),
        ({"pad_with": "replicate", "pad": -1}, "must be at least 0 with replicate padding"),
        ({"pad_with": "mirror"}, "must be one of zeros, reflect, replicate, circular"),
        ({"activation": "prelu"}, "slopes"),
        ({"slopes": normal(2)}, "slopes"),
        ({"activation": "prelu", "slopes": normal(3)}, "slopes"),
    ],
)
def test_what_cannot_be_done_is_named(options, message):
    with pytest.raises(convops.InvalidError, match=message):
        convops.conv(normal(1, 2, 4), normal(2, 2, 2), **options)


@pytest.mark.parametrize(
    ("activation", "function"),
    [
        ("tanh", torch.tanh),
        ("hardsigmoid", F.hardsigmoid),
        ("elu", F.elu),
        ({"kind": "elu", "slope": 0.25}, lambda x: F.elu(x, 0.25)),
        ("mish", F.mish),
    ],
)
@pytest.mark.parametrize("instance", [None, "generic"])
def test_an_activation_is_accurate_at_every_size(activation, function, instance):
    magnitudes = np.geomspace(1e-20, 1e20, 4001)
    x = np.concatenate([magnitudes, -magnitudes, [0, np.nan, np.inf]]).astype(np.float32)
    one = np.ones((1, 1, 1), np.float32)
    got = convops.conv(x[None, None], one, activation=activation, instance=instance)
    expected = function(torch.from_numpy(x).double()).numpy()
    floor = 1e-7 if activation == "hardsigmoid" else 1e-36
    np.testing.assert_allclose(got[0, 0], expected, rtol=1e-5, atol=floor)


def test_a_prelu_has_a_slope_for_each_channel():
    x, w, slopes = normal(2, 5, 6, 7), weights(19, 5, 3, 3), normal(19)
    expected = F.prelu(F.conv2d(torch.from_numpy(x), torch.from_numpy(w)), torch.from_numpy(slopes))
    close(convops.conv(x, w, activation="prelu", slopes=slopes), expected)


@pytest.mark.parametrize("mode", ["reflect", "edge", "wrap"])
def test_onnx_runtime_hands_over_padding_and_prelu(mode):
    model = parse(
        f"""(float[1,16,7,8] x) => (float[1,16,8,9] y) {{
        a = Pad<mode="{mode}">(x, pads) b = Conv(a, w) c = PRelu(b, s) d = Mish(c) y = Elu(d) }}""",
        pads=np.array([0, 0, 1, 3, 0, 0, 2, 0]),
        w=weights(16, 16, 3, 3),
        s=normal(16, 1, 1),
    )
    assert len(checked_groups(model, {"x": normal(1, 16, 7, 8)})) == 1
    plugin(model, alone=True)


def test_a_graph_takes_padding_into_the_layer():
    pad = {"op": "pad", "inputs": ["x"], "outputs": ["a"], "pad": [0, 0, 2], "mode": "reflect"}
    conv = {"op": "conv", "inputs": ["a", "w"], "outputs": ["b"]}
    nodes = [pad, conv, {"op": "tanh", "inputs": ["b"], "outputs": ["y"]}]
    description = {"inputs": [{"name": "x", "shape": [1, 8, 20]}], "nodes": nodes, "outputs": ["y"]}
    (step,) = convops.Graph(description, {"w": weights(8, 8, 5)}).plan((1, 8, 20)).steps
    assert (step.problem["pad_with"], step.problem["activation"]) == ("reflect", "tanh")


def whole_sequence(x, w, dilation, groups):
    padded = F.pad(torch.from_numpy(x), (dilation * (w.shape[2] - 1), 0))
    return F.conv1d(padded, torch.from_numpy(w), dilation=dilation, groups=groups)


STREAMS = pytest.mark.parametrize(
    ("kernel", "dilation", "groups"), [(4, 1, 6), (3, 5, 1), (1, 1, 2)]
)
CUTS = [1, 2, 9, 30]  # some chunks are shorter than the past


@STREAMS
def test_a_graph_streams_the_results_of_the_whole_sequence(kernel, dilation, groups):
    x, w = normal(2, 6, 37), weights(6, 6 // groups, kernel)
    past = np.zeros((2, 6, dilation * (kernel - 1)), np.float32)
    node = {"op": "causal_conv", "inputs": ["x", "w", None, "past"], "outputs": ["y", "present"]}
    inputs = [{"name": "x", "shape": [2, 6, None]}, {"name": "past", "shape": list(past.shape)}]
    nodes = [node | {"dilation": dilation, "groups": groups}]
    graph = convops.Graph({"inputs": inputs, "nodes": nodes, "outputs": node["outputs"]}, {"w": w})
    results = []
    for chunk in np.split(x, CUTS, axis=2):
        y, past = graph(chunk, past)
        results.append(y)
    close(np.concatenate(results, axis=2), whole_sequence(x, w, dilation, groups))


@STREAMS
def test_pytorch_streams_them_too(kernel, dilation, groups):
    x, w = normal(2, 6, 37), weights(6, 6 // groups, kernel)
    past, results = None, []
    for chunk in torch.from_numpy(x).tensor_split(CUTS, dim=2):
        y, past = convops.torch.causal_conv1d(
            chunk, torch.from_numpy(w), None, past, dilation, groups
        )
        results.append(y)
    close(torch.cat(results, dim=2), whole_sequence(x, w, dilation, groups))


@pytest.mark.parametrize(("past", "dilation"), [("", 1), (", past", 1), (", past", 2)])
def test_onnx_runtime_hands_over_a_causal_conv(past, dilation):
    model = parse(
        f"""(float[2,6,t] x, float[2,6,k] past) => (float[2,6,t] y, float[2,6,k] present) {{
        y, present = com.microsoft.CausalConvWithState<activation="silu", dilation={dilation}>
            (x, w, b{past}) }}""",
        w=weights(6, 1, 4),
        b=normal(6),
    )
    model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    ours, theirs = plugin(model), stock(model)
    for length in (1, 11):
        feed = {"x": normal(2, 6, length), "past": normal(2, 6, 3 * dilation, seed=1)}
        assert_close(ours.run(None, feed), theirs.run(None, feed))
    assert checked_groups(model, feed) == [["causal_conv"]]
