"""int8 against ONNX's node cases, and against sums in int64 that NumPy makes."""

import itertools
import os
import subprocess
import sys
import warnings

import numpy as np
import pytest

import convops

F32 = np.float32


def codes(rng, dtype, shape):
    info = np.iinfo(dtype)
    return rng.integers(info.min, info.max, shape, dtype, endpoint=True)


def channels_last(array):
    return np.moveaxis(np.ascontiguousarray(np.moveaxis(array, 1, -1)), -1, 1)


def windows(x, kernel, stride, dilation, pad, fill=0):
    """Yields each tap, with the element of every window that it covers."""
    x = np.pad(x, [(0, 0), (0, 0), *[(p, p) for p in pad]], constant_values=fill)
    reach = [d * (k - 1) for d, k in zip(dilation, kernel, strict=True)]
    for tap in itertools.product(*map(range, kernel)):
        axes = zip(tap, dilation, stride, reach, x.shape[2:], strict=True)
        yield tap, x[(..., *(slice(t * d, size - r + t * d, s) for t, d, s, r, size in axes))]


def int64_conv(x, w, groups, **window):
    sums = 0
    for tap, covered in windows(x.astype(np.int64), w.shape[2:], **window):
        grouped = covered.reshape(len(x), groups, -1, *covered.shape[2:])
        weights = w[(..., *tap)].astype(np.int64).reshape(groups, -1, w.shape[1])
        sums = sums + np.einsum("ngi...,goi->ngo...", grouped, weights)
    return sums.reshape(len(x), len(w), *sums.shape[3:])


def quantize(values, zero_point, dtype):
    return np.clip(np.rint(values) + zero_point, np.iinfo(dtype).min, np.iinfo(dtype).max)


def random_window(rng, rank):
    kernel = rng.integers(1, 5 if rank < 3 else 3, rank).tolist()
    window = {
        "stride": rng.integers(1, 3, rank).tolist(),
        "dilation": rng.integers(1, 3, rank).tolist(),
        "pad": [int(rng.integers(0, k)) for k in kernel],
    }
    return kernel, window, rng.integers(7, [40, 18, 9][rank - 1], rank).tolist()


@pytest.mark.parametrize("seed", range(60))
def test_a_random_convolution_matches_int64_sums(seed):
    rng = np.random.default_rng(seed)
    kernel, window, size = random_window(rng, 1 + seed % 3)
    groups, inputs, outputs = [(1, 3, 24), (1, 36, 70), (40, 1, 1), (8, 4, 4), (2, 5, 18)][seed % 5]
    x_type, w_type, y_type = (rng.choice([np.uint8, np.int8]) for _ in range(3))
    x = codes(rng, x_type, (2, groups * inputs, *size))
    w = codes(rng, w_type, (groups * outputs, inputs, *kernel))
    x = channels_last(x) if rng.random() < 0.7 else x
    by_channel = (-1, *[1] * len(size))
    zx, zy, za = (int(codes(rng, kind, ())) for kind in (x_type, y_type, y_type))
    zw = codes(rng, w_type, len(w)) if seed % 4 == 0 else np.zeros(len(w), w_type)
    bias = rng.integers(-9999, 9999, len(w), np.int32)
    sums = int64_conv(
        x.astype(int) - zx, w - zw.astype(int).reshape(-1, 1, *by_channel[1:]), groups, **window
    )
    sums += bias.reshape(by_channel)
    keys = {"groups": groups, "input_zero_point": zx, **window}
    if zw.any():
        keys["weights_zero_point"] = zw
    np.testing.assert_array_equal(convops.conv(x, w, bias, output_dtype=np.int32, **keys), sums)

    scale = (rng.uniform(0.5, 2, len(w)) / sums.std()).astype(F32)
    addend = codes(rng, y_type, sums.shape)
    addend = channels_last(addend) if x.strides[1] == 1 else addend
    values = sums.astype(F32) * scale.reshape(by_channel) + (addend.astype(F32) - F32(za)) * F32(
        0.01
    )
    values = np.maximum(values, F32(0))
    keys |= {"scale": scale, "activation": "relu"}
    keys |= {"addend": addend, "addend_scale": 0.01, "addend_zero_point": za}
    np.testing.assert_array_equal(convops.conv(x, w, bias, output_dtype="f32", **keys), values)
    y = convops.conv(
        x, w, bias, output_dtype=y_type, output_scale=31.5, output_zero_point=zy, **keys
    )
    assert y.dtype == y_type
    np.testing.assert_array_equal(y, quantize(values * F32(31.5), zy, y_type))


@pytest.mark.parametrize("seed", range(6))
def test_a_transposed_convolution_matches_int64_sums(seed):
    rng = np.random.default_rng(seed)
    x, w = channels_last(codes(rng, np.uint8, (2, 20, 5, 6))), codes(rng, np.int8, (20, 17, 4, 3))
    stride, zx = 1 + seed % 3, int(rng.integers(256))
    spread = np.zeros((2, 20, 4 * stride + 1, 5 * stride + 1), np.int64)
    spread[..., ::stride, ::stride] = x.astype(int) - zx
    flipped = w.swapaxes(0, 1)[..., ::-1, ::-1]
    sums = int64_conv(spread, flipped, 1, stride=[1, 1], dilation=[1, 1], pad=[2, 1])
    y = convops.conv_transpose(x, w, stride=stride, pad=1, input_zero_point=zx, output_dtype="s32")
    np.testing.assert_array_equal(y, sums)


@pytest.mark.parametrize("seed", range(12))
def test_pooling_matches_numpy(seed):
    rng = np.random.default_rng(seed)
    kernel, window, size = random_window(rng, 1 + seed % 3)
    dtype = [np.uint8, np.int8][seed % 2]
    x = codes(rng, dtype, (2, 70, *size))
    x, zx = channels_last(x) if seed % 4 < 3 else x, int(codes(rng, dtype, ()))
    taps = [covered for _, covered in windows(x, kernel, **window, fill=np.iinfo(dtype).min)]
    np.testing.assert_array_equal(convops.max_pool(x, kernel, **window), np.max(taps, axis=0))

    taps = [covered for _, covered in windows(x.astype(int) - zx, kernel, **window)]
    y = convops.avg_pool(x, kernel, input_zero_point=zx, output_zero_point=zx, **window)
    np.testing.assert_array_equal(y, quantize(np.mean(taps, axis=0), zx, dtype))


def test_ties_round_to_even_before_the_zero_point_is_added():
    x = np.arange(8, dtype=np.uint8).reshape(1, 1, 8)
    y = convops.conv(x, np.ones((1, 1, 1), np.int8), scale=0.5, output_zero_point=1)
    assert y.ravel().tolist() == [1, 1, 2, 3, 3, 3, 4, 5]


@pytest.mark.parametrize("weight", [127, -128])
def test_sums_that_are_asked_for_in_s32_wrap(weight):
    for terms in (65793, 70000):
        x, w = np.full((1, terms, 1), 255, np.uint8), np.full((64, terms, 1), weight, np.int8)
        exact = terms * 255 * weight
        assert (-(2**31) <= exact < 2**31) == (terms == 65793)
        assert (convops.conv(x, w, output_dtype="s32") == (exact + 2**31) % 2**32 - 2**31).all()


@pytest.mark.parametrize("groups", [1, 2])
@pytest.mark.parametrize(
    ("terms", "weight", "zero_point", "bias"),
    [
        (70000, -128, None, 0),
        (34000, 127, -128, 0),
        (600, 127, None, 2**31 - 1000),
        (600, -128, None, -(2**31)),
    ],
)
def test_no_other_sum_wraps(terms, weight, zero_point, bias, groups):
    x = np.full((1, groups * terms, 2), 255, np.uint8)
    w, biases = np.full((18, terms, 1), weight, np.int8), np.full(18, bias, np.int32)
    exact = terms * 255 * (weight - (zero_point or 0)) + bias
    assert abs(exact) > 2**31
    y = convops.conv(
        x, w, biases, groups=groups, weights_zero_point=zero_point, scale=1.0, output_dtype="f32"
    )
    assert (y == np.float32(exact)).all()


def test_the_sum_of_a_large_average_does_not_wrap():
    x = np.full((1, 1, 2903, 2903), 255, np.uint8)
    assert convops.adaptive_avg_pool(x, 1).item() == 255


@pytest.mark.parametrize(("terms", "bias"), [(64, 2**31 - 1000), (72000, 0)])
def test_no_sum_of_a_graph_wraps(terms, bias):
    nodes = [
        {"op": "dequantize", "inputs": ["x", 0.5], "outputs": ["a"]},
        {"op": "dequantize", "inputs": ["w", 0.25], "outputs": ["weights"]},
        {"op": "dequantize", "inputs": ["b", 0.125], "outputs": ["bias"]},
        {"op": "linear", "inputs": ["a", "weights", "bias"], "outputs": ["y"]},
    ]
    inputs = [{"name": "x", "shape": [1, terms], "dtype": "u8"}]
    graph = convops.Graph(
        {"inputs": inputs, "nodes": nodes, "outputs": ["y"]},
        {"w": np.full((3, terms), 127, np.int8), "b": np.full(3, bias, np.int32)},
    )
    y = graph(np.full((1, terms), 255, np.uint8))
    assert (y == np.float32((terms * 255 * 127 + bias) / 8)).all()


def test_every_instruction_set_gives_the_same_bytes():
    program = """
import convops, hashlib, numpy as np
rng, digest = np.random.default_rng(0), hashlib.sha256()
x = rng.integers(0, 256, (1, 14, 14, 96), np.uint8).transpose(0, 3, 1, 2)
for groups, scale in [(1, 2e-5), (96, 2e-4)]:
    w = rng.integers(-128, 128, (96, 96 // groups, 3, 3), np.int8)
    for activation in ["relu", "silu", "gelu", "hardswish"]:
        digest.update(convops.conv(
            x, w, pad=1, groups=groups, activation=activation, scale=scale, input_zero_point=77,
            output_scale=30, output_zero_point=20).tobytes())
print(digest.hexdigest())
"""
    digests = {
        subprocess.check_output(
            [sys.executable, "-c", program], env={**os.environ, "CONVOPS_MAX_ISA": cap}
        )
        for cap in ("baseline", "avx2", "avxvnni", "avx512")
    }
    assert len(digests) == 1


def onnx_cases(op_type):
    pytest.importorskip("onnx")
    module = __import__(f"onnx.backend.test.case.node.{op_type.lower()}", fromlist=["*"])
    package = sys.modules[module.__package__]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        nodes = [(case.model.graph.node[0], case) for case in package._NodeTestCases]
    cases = [(node, *case.data_sets[0]) for node, case in nodes if node.op_type == op_type]
    assert cases
    return cases


def onnx_window(node):
    pads = next((list(a.ints) for a in node.attribute if a.name == "pads"), [0] * 4)
    assert {a.name for a in node.attribute} <= {"pads"}
    return {"pad": pads[:2], "pad_end": pads[2:]}


def test_onnx_qlinearconv_cases():
    for node, (x, sx, zx, w, sw, zw, sy, zy), (expected,) in onnx_cases("QLinearConv"):
        zero_points = {"input_zero_point": zx, "weights_zero_point": zw, "output_zero_point": zy}
        y = convops.conv(x, w, scale=sx * sw / sy, **zero_points, **onnx_window(node))
        np.testing.assert_array_equal(y, expected)


def test_onnx_convinteger_cases():
    for node, (x, w, *points), (expected,) in onnx_cases("ConvInteger"):
        zero_points = dict(zip(("input_zero_point", "weights_zero_point"), points, strict=False))
        y = convops.conv(x, w, output_dtype=np.int32, **zero_points, **onnx_window(node))
        np.testing.assert_array_equal(y, expected)


X, W = np.zeros((1, 2, 5), np.uint8), np.zeros((3, 2, 1), np.int8)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: convops.conv(X, W.astype(F32)), r"weights \(f32\) must be u8 or s8"),
        (lambda: convops.conv(X.astype(F32), W), "unless the input is u8 or s8"),
        (lambda: convops.conv(X, W, alpha=2), "scale and addend_scale take their place"),
        (lambda: convops.conv(X, W, scale=[1, 2]), "scale must have 1 value or 3, not 2"),
        (lambda: convops.conv(X, W, input_zero_point=-1), r"point \(-1\) does not fit u8"),
        (lambda: convops.conv(X, W, addend_scale=2), "addend_scale does not apply"),
        (lambda: convops.conv(X, W, output_dtype="s32", activation="relu"), "holds the sums"),
        (lambda: convops.conv(X, W, output_dtype=np.complex64), r"output_dtype \(complex64\)"),
        (lambda: convops.max_pool(X, 2, activation="relu"), "works on the codes"),
        (lambda: convops.max_pool(X.astype(F32), 2, output_scale=2), "does not apply"),
        (lambda: convops.conv_grad_weights(np.zeros((1, 3, 5), F32), X, W.shape), "fwd only"),
    ],
)
def test_what_is_not_served_is_refused_with_its_reason(call, message):
    with pytest.raises(convops.Error, match=message):
        call()
