"""A graph's operators, against PyTorch in float64."""

import math

import numpy as np
import pytest
import torch
from graph_tracer import Tracer
from torch.nn import functional as F
from torchvision.ops import deform_conv2d

import convops

IMAGE = (2, 12, 6, 10)


def unary(op, function, **keys):
    return lambda t, x: t.node(op, [x], function, **keys)


def of_positive(op, function):
    def case(t, x):
        positive = t.node("add", [t.node("abs", [x], torch.abs), 0.25], torch.add)
        return t.node(op, [positive], function)

    return case


def binary(op, function):
    return lambda t, x: t.node(op, [x, t.constant(t.noise(12, 1, 10))], function)


def selected_by(op, function):
    def case(t, x):
        whole = t.node("round", [x], torch.round)
        mask = t.node(op, [whole, t.constant(np.round(t.noise(10)))], function)
        return t.node("select", [mask, x, -2.0], torch.where)

    return case


def reduction(op, function, axes, keep):
    return unary(op, lambda x: function(x, dim=axes, keepdim=keep), axes=axes, keep_dims=keep)


def affine(op, function, shape, count=2, **keys):
    def case(t, x):
        parameters = [t.constant(t.noise(*shape)), t.input(t.noise(*shape))][:count]
        return t.node(op, [x, *parameters], function, **keys)

    return case


def resized(mode, torch_mode, size, corners=False):
    def case(t, x):
        if len(size) == 3:
            x = t.reshape(x, 2, 3, 4, 6, 10)
        coordinates = "align_corners" if corners else "half_pixel"
        return t.node(
            "upsample",
            [x],
            lambda v: F.interpolate(v, size, mode=torch_mode, align_corners=corners),
            output_size=list(size),
            mode=mode,
            coordinates=coordinates,
        )

    return case


def product(*shape):
    return lambda t, x: t.node("matmul", [x, t.input(t.noise(*shape) / 4)], torch.matmul)


def transposed_to(size, pad, extra, **keys):
    def case(t, x):
        def convolve(v, w):
            whole = F.pad(F.conv_transpose2d(v, w, stride=2), [0, extra, 0, extra])
            return whole[..., pad : pad + size[0], pad : pad + size[1]]

        weights = t.constant(t.noise(12, 5, 3, 3) / 4)
        return t.node("conv_transpose", [x, weights], convolve, stride=2, output_size=size, **keys)

    return case


def blocks_first(x):
    return x.reshape(2, 2, 2, 3, 6, 10).permute(0, 3, 4, 1, 5, 2).reshape(2, 3, 12, 20)


def norm(order):
    return lambda x, **where: torch.linalg.vector_norm(x, order, **where)


def deformable(t, x):
    """The offsets come from a layer, and an add and an activation follow, to be fused."""
    weights, bias = t.constant(t.noise(12, 6, 3, 3) / 8), t.constant(t.noise(12))
    mask = t.node("sigmoid", [t.conv(x, 27)], torch.sigmoid)

    def convolve(image, w, offsets, b, m):
        return deform_conv2d(image, offsets, w, b, padding=1, mask=m)

    inputs = [x, weights, t.conv(x, 54), bias, mask]
    y = t.node("deform_conv", inputs, convolve, pad=1, groups=2, offset_groups=3)
    return t.node("relu", [t.node("add", [y, x], torch.add)], torch.relu)


def unpooled(**keys):
    def case(t, x):
        pooled = t.node("max_pool", [x], lambda v: F.max_pool2d(v, 2), kernel=2)
        t.nodes[-1]["outputs"].append("indices")
        t.nodes[-1]["flat_indices"] = keys.get("flat_indices")
        _, indices = F.max_pool2d(x.value, 2, return_indices=True)
        inputs = [t.conv(pooled, 12), "indices"]
        return t.node("max_unpool", inputs, lambda v, _: F.max_unpool2d(v, indices, 2), **keys)

    return case


CASES = {
    "deform_conv": deformable,
    "max_unpool": unpooled(kernel=2),
    "max_unpool_flat": unpooled(output_size=[{"size_of": ["x0", 2]}, 10], flat_indices=True),
    "lp_pool": unary("lp_pool", lambda x: F.lp_pool2d(x, 4, 3, 1), kernel=3, stride=1, power=4),
    "global_lp_pool": unary(
        "lp_pool",
        lambda x: norm(3)(x, dim=(2, 3), keepdim=True),
        **{"global": True, "lp_norm": True, "power": 3},
    ),
    **{op: unary(op, getattr(torch, op)) for op in ("abs", "cos", "exp", "floor", "neg", "sin")},
    **{op: of_positive(op, getattr(torch, op)) for op in ("log", "reciprocal", "sqrt")},
    **{op: binary(op, getattr(torch, op)) for op in ("minimum", "maximum")},
    **{
        op: selected_by(op, getattr(torch, "eq" if op == "equal" else op))
        for op in ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
    },
    **{f"power{n}": lambda t, x, n=n: t.node("power", [x, n], torch.pow) for n in (0, 2, 3, 4)},
    "power_of_number": lambda t, x: t.node("power", [1.5, x], torch.pow),
    **{f"softmax{a}": unary("softmax", lambda x, a=a: x.softmax(a), axis=a) for a in range(4)},
    "log_softmax": unary("log_softmax", lambda x: x.log_softmax(1), axis=1),
    "sum": reduction("sum", torch.sum, [0, 2], False),
    "mean": reduction("mean", torch.mean, [0, 1, 2, 3], False),
    "max": reduction("max", torch.amax, [1], True),
    "min": reduction("min", torch.amin, [1, 3], False),
    "l1_norm": reduction("l1_norm", norm(1), [3], True),
    "l2_norm": reduction("l2_norm", norm(2), [2, 3], True),
    "layer_norm": affine(
        "layer_norm", lambda x, *p: F.layer_norm(x, (6, 10), *p), (6, 10), axes=[2, 3]
    ),
    "rms_norm": affine("rms_norm", lambda x, w: F.rms_norm(x, (10,), w, 1e-5), (10,), 1),
    "instance_norm": affine(
        "instance_norm", lambda x, w, b: F.instance_norm(x, weight=w, bias=b), (12,)
    ),
    "group_norm": affine("group_norm", lambda x, *p: F.group_norm(x, 3, *p), (12,), groups=3),
    "group_norm_of_rows": lambda t, x: t.node(
        "group_norm", [t.reshape(x, 24, 60)], lambda v: F.group_norm(v, 5), groups=5
    ),
    "depth_to_space": unary("depth_to_space", lambda x: F.pixel_shuffle(x, 2), block=2),
    "blocks_first": unary("depth_to_space", blocks_first, block=2, order="channels_last"),
    "space_to_depth": unary("space_to_depth", lambda x: F.pixel_unshuffle(x, 2), block=2),
    "expand": unary("expand", lambda x: x.expand(3, *IMAGE), shape=[3, 1, 1, 6, 1]),
    "cubic": resized("cubic", "bicubic", (13, 7)),
    "cubic_corners": resized("cubic", "bicubic", (11, 19), corners=True),
    "trilinear": resized("linear", "trilinear", (8, 9, 5)),
    "product": product(2, 12, 10, 7),
    "product_broadcast": product(12, 10, 1),
    "product_by_matrix": product(10, 33),
    "product_by_transposed": lambda t, x: t.node(
        "matmul", [x, t.transpose(t.input(t.noise(2, 12, 9, 10)), 0, 1, 3, 2)], torch.matmul
    ),
    "product_grows": product(3, 1, 1, 10, 4),
    "output_size": transposed_to([12, 20], 1, 0),
    "output_size_upper": transposed_to([12, 20], 0, 0, pad_mode="same_upper"),
    "output_size_larger": transposed_to([14, 22], 0, 1),
}


def assert_close(got, wanted, tolerance=1e-5):
    wanted = wanted.value.numpy()
    assert got.shape == wanted.shape
    np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance * np.abs(wanted).max(initial=1))


def channels_last(array):
    return np.moveaxis(np.moveaxis(array, 1, -1).copy(), -1, 1)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("layout", [np.asarray, channels_last])
def test_an_operator_in_floats(name, layout):
    t = Tracer()
    y = CASES[name](t, t.input(layout(t.noise(*IMAGE))))
    assert_close(t.run(y), y)
    assert_close(t.run(y, fuse=False), y)


@pytest.mark.parametrize("name", CASES)
def test_an_operator_between_quantized_tensors(name):
    t = Tracer()
    y = CASES[name](t, t.requantized(t.input(channels_last(t.noise(*IMAGE))), 1 / 32))
    step = 2.0 ** math.ceil(math.log2(y.value.abs().max() / 127))
    got = t.run(t.requantized(y, step))
    assert np.abs(got - y.value.numpy()).max() <= 0.501 * step


@pytest.mark.parametrize(
    ("dtype", "wanted"),
    [
        ("u8", [0, 0, 2, 255, 255, 0, 0]),
        ("s8", [-2, 0, 2, 127, 127, -128, 0]),
        ("s32", [-2, 0, 2, 300, 2**31 - 1, -(2**31), 0]),
        ("bf16", [-2.90625, 0.5, 2.90625, 300, math.inf, -math.inf, math.nan]),
    ],
)
def test_a_cast_truncates_and_saturates(dtype, wanted):
    t = Tracer()
    x = t.input(np.array([-2.9, 0.5, 2.9, 300.5, math.inf, -math.inf, math.nan], np.float32))
    y = t.node("cast", [x], torch.clone, dtype=dtype)
    np.testing.assert_array_equal(t.run(y), wanted)
    back = t.node("cast", [y], torch.clone, dtype="f32")
    np.testing.assert_array_equal(t.run(back), np.array(wanted, np.float32))


def test_a_cast_of_codes_gives_the_codes():
    t = Tracer()
    codes = t.node("quantize", [t.input(np.float32([-1, 0, 2])), 0.5, 10], lambda *_: None)
    y = t.node("cast", [codes], lambda _: None, dtype="f32")
    np.testing.assert_array_equal(t.run(y), [8, 10, 14])


@pytest.mark.parametrize(
    ("op", "wanted"), [("sum", 0), ("max", -math.inf), ("min", math.inf), ("mean", math.nan)]
)
def test_a_reduction_of_nothing(op, wanted):
    t = Tracer()
    y = t.node("relu", [t.input(np.zeros((2, 0), np.float32))], torch.relu)
    y = t.node(op, [y], torch.clone, axes=[1])
    np.testing.assert_array_equal(t.run(y), [wanted, wanted])


def test_a_product_over_nothing_is_zero():
    t = Tracer()
    y = t.node("matmul", [t.input(t.noise(2, 3, 0)), t.input(t.noise(2, 0, 4))], torch.matmul)
    assert_close(t.run(y), y)


@pytest.mark.parametrize("size", [(40, 50), (2000,)])
def test_a_large_mean_does_not_cancel_the_variance(size):
    t = Tracer()
    x = t.input(channels_last(t.noise(1, 8, *size) + np.float32(1000)))
    y = t.node("group_norm", [x], lambda v: F.group_norm(v, 2), groups=2)
    assert_close(t.run(y), y, 1e-4)  # f32 holds the mean itself to 3e-5 of a deviation


def test_sizes_may_come_from_other_tensors():
    height, width = {"size_of": ["x", 2]}, {"size_of": ["x", -1]}
    half = {"divide": [{"multiply": [height, width]}, 2]}
    description = {
        "inputs": [{"name": "x", "shape": [1, 3, None, None]}],
        "nodes": [
            {"op": "max_pool", "inputs": ["x"], "outputs": ["a"], "kernel": 2},
            {"op": "upsample", "inputs": ["a"], "outputs": ["b"], "output_size": [height, width]},
            {"op": "reshape", "inputs": ["b"], "outputs": ["c"], "shape": [-1, 2, half]},
            {"op": "slice", "inputs": ["c"], "outputs": ["d"], "axes": [2], "starts": [1]}
            | {"ends": [{"subtract": [half, 1]}]},
            {"op": "pad", "inputs": ["d"], "outputs": ["y"], "pad": [0, width, 0]},
        ],
        "outputs": ["y"],
    }
    graph = convops.Graph(description, {})
    for size in (4, 6), (8, 2):
        x = torch.randn(1, 3, *size)
        wanted = F.interpolate(F.max_pool2d(x, 2), size).reshape(3, 2, -1)[..., 1:-1]
        assert torch.equal(graph(x), F.pad(wanted, [0, 0, size[1], size[1]]))


def test_a_spelled_layer_norm_or_softmax_is_one_step():
    t = Tracer()

    def over_rows(op, x, function):
        return t.node(op, [x], lambda v: function(v, -1, True), axes=[-1], keep_dims=True)

    x = t.input(t.noise(5, 7, 48))
    centred = t.node("subtract", [x, over_rows("mean", x, torch.mean)], torch.sub)
    variance = over_rows("mean", t.node("power", [centred, 2], torch.pow), torch.mean)
    deviation = t.node("sqrt", [t.node("add", [variance, 1e-5], torch.add)], torch.sqrt)
    y = t.node("divide", [centred, deviation], torch.div)
    y = t.node("multiply", [y, t.constant(t.noise(48))], torch.mul)
    power = t.node(
        "exp", [t.node("subtract", [y, over_rows("max", y, torch.amax)], torch.sub)], torch.exp
    )
    softmax = t.node("divide", [power, over_rows("sum", power, torch.sum)], torch.div)
    for output in y, softmax:
        assert len(t.kernels(output)) == 1
        assert_close(t.run(output), output)


def test_a_spelled_group_norm_copies_nothing():
    t = Tracer()
    image = t.conv(t.input(t.noise(2, 4, 9, 20)), 24)
    ones, zeros = t.constant(np.ones(3, np.float32)), t.constant(t.noise(3))
    y = t.node(
        "instance_norm",
        [t.reshape(image, 2, 3, -1), ones, zeros],
        lambda x, w, b: F.instance_norm(x, weight=w, bias=b),
    )
    y = t.node("multiply", [t.reshape(y, 2, 24, 9, 20), t.constant(t.noise(24, 1, 1))], torch.mul)
    y = t.conv(t.node("silu", [y], F.silu), 4)
    assert t.kernels(y) == ["conv", "moments", "reduce", "elementwise", "elementwise", "conv"]
    assert_close(t.run(y), y)


def attention(t, batch, tokens, heads=4, width=16):
    x = t.input(t.noise(batch, tokens, 24))

    def projected(*axes):
        weights = t.constant(t.noise(24, heads * width) / 8)
        y = t.node("matmul", [x, weights], torch.matmul)
        return t.transpose(t.reshape(y, batch, tokens, heads, width), *axes)

    scores = t.node("matmul", [projected(0, 2, 1, 3), projected(0, 2, 3, 1)], torch.matmul)
    shares = t.node(
        "softmax", [t.node("divide", [scores, 4.0], torch.div)], lambda s: s.softmax(-1)
    )
    mixed = t.node("matmul", [shares, projected(0, 2, 1, 3)], torch.matmul)
    return t.reshape(t.transpose(mixed, 0, 2, 1, 3), batch, tokens, -1)


@pytest.mark.parametrize("batch", [1, 2])
def test_attention_never_holds_its_scores(batch):
    t = Tracer()
    y = attention(t, batch, tokens=1001)
    assert t.graph(y).plan().workspace_bytes < 4 * 1001 * 1001 * 4 / 2
    assert_close(t.run(y), y)
    assert_close(t.run(y, dtype="bf16"), y, 2**-6)


@pytest.mark.parametrize(("heads", "width"), [(4, 64), (1, 512)])
def test_long_attention_runs_by_bands_too(heads, width):
    t = Tracer()
    y = t.node(
        "softmax",
        [t.node("matmul", [t.input(t.noise(1, 1, 1)) for _ in "qk"], torch.matmul)],
        torch.clone,
    )
    graph = t.graph(t.node("matmul", [y, t.input(t.noise(1, 1, 1))], torch.matmul))
    tokens = 32768
    plan = graph.plan((heads, tokens, width), (heads, width, tokens), (heads, tokens, width))
    assert plan.workspace_bytes < heads * tokens * tokens * 4 / 2


def upsampled(mode, torch_mode):
    def layer(t, x):
        size = [x.value.shape[2] * 5 // 2, 24]
        return t.node(
            "upsample",
            [x],
            lambda v: F.interpolate(v, size, mode=torch_mode),
            output_size=size,
            mode=mode,
        )

    return layer


def transposed(kernel, stride, pad):
    def layer(t, x):
        weights = t.constant(t.noise(x.value.shape[1], 96, kernel, kernel) / 8)
        return t.node(
            "conv_transpose",
            [x, weights],
            lambda v, w: F.conv_transpose2d(v, w, stride=stride, padding=pad, output_padding=pad),
            stride=stride,
            pad=pad,
            output_padding=pad,
        )

    return layer


BANDED = {
    "linear": (96, upsampled("linear", "bilinear")),
    "cubic": (96, upsampled("cubic", "bicubic")),
    "transposed_2": (4, transposed(2, 2, 0)),
    "transposed_3": (4, transposed(3, 2, 1)),
    "reflect": (4, lambda t, x: t.conv(x, 384, pad_with="reflect")),
    "replicate": (4, lambda t, x: t.conv(x, 384, pad_with="replicate")),
}


@pytest.mark.parametrize("name", BANDED)
def test_a_step_that_makes_a_large_tensor_runs_by_bands(name):
    t = Tracer()
    channels, layer = BANDED[name]
    large = layer(t, t.input(channels_last(t.noise(2, channels, 401, 10))))
    y = t.conv(t.node("abs", [large], torch.abs), 2, kernel=1)
    assert t.graph(y).plan().workspace_bytes < large.value.numel() * 4 / 2
    assert_close(t.run(y), y)


def test_a_norm_runs_by_bands_with_the_layers_around_it():
    t = Tracer()
    large = t.conv(t.input(t.noise(1, 2, 900, 32)), 128, kernel=1)
    y = t.node("relu", [t.node("instance_norm", [large], F.instance_norm)], torch.relu)
    y = t.conv(y, 2, kernel=1)
    layers = [step.problem for step in t.graph(y).plan().steps if step.problem]
    assert [problem["input"][2] < 900 for problem in layers] == [True, True]
    assert_close(t.run(y), y)


@pytest.mark.parametrize("others", [0, 1, 2])
@pytest.mark.parametrize(
    ("mode", "scales", "kernel", "pad_with"),
    [
        ("nearest", [2], 3, "zeros"),
        ("nearest", [2, 4], 3, "reflect"),
        ("nearest", [3], 5, "replicate"),
        ("nearest", [2], 1, "zeros"),
        ("bilinear", [2, 4], 1, "zeros"),
    ],
)
def test_a_convolution_goes_before_an_upsampling(mode, scales, kernel, pad_with, others):
    t = Tracer()

    def features(scale):
        return t.conv(t.input(t.noise(2, 3, 12 // scale, 24 // scale)), 48, kernel=1)

    parts = [
        t.node(
            "upsample",
            [features(scale)],
            lambda v, scale=scale: F.interpolate(v, scale_factor=scale, mode=mode),
            scale=scale,
            mode=mode.removeprefix("bi"),
        )
        for scale in scales
    ]
    for i in range(others):
        parts.insert(2 * i, features(1))
    joined = t.node("concat", parts, lambda *values: torch.cat(values, 1))
    y = t.node("relu", [t.conv(joined, 5, kernel, pad_with)], torch.relu)
    assert_close(t.run(y), y)
    fused, plain = (t.graph(y, fuse=fuse).plan().steps for fuse in (True, False))
    assert sum(step.flops for step in fused) < sum(step.flops for step in plain)


@pytest.mark.parametrize("pixels", [1, 2])
def test_a_short_input_keeps_its_size_before_an_upsampling(pixels):
    t = Tracer()
    x = t.input(t.noise(1, 48, pixels, pixels))
    y = t.conv(t.node("upsample", [x], lambda v: F.interpolate(v, scale_factor=2), scale=2), 4)
    t.nodes[-1]["short_input"] = True
    assert_close(t.run(y), y)


@pytest.mark.parametrize(
    ("node", "sizes"),
    [
        ({"op": "avg_pool", "kernel": 3, "stride": 2, "pad_mode": "same_lower"}, (0, 3)),
        ({"op": "max_pool", "kernel": 3, "stride": 1, "pad_mode": "same_upper"}, (0, 5)),
        ({"op": "upsample", "output_size": [4, 6], "mode": "linear"}, (4, 6)),
    ],
)
def test_an_empty_batch_may_have_empty_images(node, sizes):
    inputs = [{"name": "x", "shape": [None, 2, None, None]}]
    nodes = [{**node, "inputs": ["x"], "outputs": ["y"]}]
    graph = convops.Graph({"inputs": inputs, "nodes": nodes, "outputs": ["y"]}, {})
    assert graph(np.empty((0, 2, 0, 5), np.float32)).shape == (0, 2, *sizes)
    with pytest.raises(convops.Error):
        graph(np.empty((1, 2, 0, 5), np.float32))
