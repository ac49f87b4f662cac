"""f64 and fp8 against PyTorch's: arrays, functions and graphs."""

import ml_dtypes
import numpy as np
import pytest
import torch
from torch.nn import functional as F

import convops
import convops.torch as ct

E4M3, E5M2 = torch.float8_e4m3fn, torch.float8_e5m2
NAMES = {E4M3: "f8_e4m3", E5M2: "f8_e5m2"}


def noise(*shape):
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.randn(shape, dtype=torch.float64, generator=generator)


def saturated(values, dtype):
    return values.clamp(torch.finfo(dtype).min, torch.finfo(dtype).max).to(dtype)


def assert_same(ours, theirs):
    assert ours.dtype == theirs.dtype
    torch.testing.assert_close(ours.float(), theirs.float(), rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize(
    "kind",
    ["conv", "conv_transpose", "max_pool", "avg_pool", "adaptive_max_pool", "adaptive_avg_pool"],
)
def test_gradcheck(kind, rank):
    function = getattr(ct, f"{kind}{rank}d")
    tensors = [noise(2, 2, *(5, 3, 3)[:rank]), noise(2, 1, *[2] * rank), noise(2)]
    others = {"stride": 2, "padding": 1, "groups": 2}
    if "pool" in kind:
        tensors, others = tensors[:1], {"output_size" if "adaptive" in kind else "kernel_size": 2}
    leaves = [tensor.requires_grad_() for tensor in tensors]
    assert torch.autograd.gradcheck(lambda *t: function(*t, **others), leaves)
    assert torch.autograd.gradgradcheck(lambda *t: function(*t, **others), leaves, fast_mode=True)


def test_arrays_keep_all_the_bits_of_f64():
    x, w = noise(2, 8, 9, 9), noise(6, 8, 3, 3)
    y = convops.conv(
        x.numpy(), w.numpy(), alpha=0.1, activation={"kind": "leaky_relu", "slope": 0.3}
    )
    np.testing.assert_allclose(y, F.leaky_relu(0.1 * F.conv2d(x, w), 0.3), rtol=0, atol=1e-14)
    with ct.constant_weights():
        torch.testing.assert_close(ct.conv2d(x, w), F.conv2d(x, w), rtol=0, atol=1e-13)


def small_integers(*shape, dtype):
    """Their sums are exact."""
    return (2 * noise(*shape)).round().clamp(-4, 4).to(dtype)


@pytest.mark.parametrize("output_dtype", [E4M3, E5M2, torch.float32, torch.bfloat16])
@pytest.mark.parametrize("dtype", [E4M3, E5M2])
@pytest.mark.parametrize("transposed", [False, True])
def test_scaled_conv(transposed, dtype, output_dtype):
    x, w = small_integers(2, 8, 7, 6, dtype=dtype), small_integers(8, 8, 3, 3, dtype=E4M3)
    scale, bias = 2.0 ** torch.arange(-3, 5), torch.arange(8.0)
    sums = (F.conv_transpose2d if transposed else F.conv2d)(x.float(), w.float(), None, 2, 1)
    values = sums * scale.view(-1, 1, 1) + bias.view(-1, 1, 1)
    keys = {"scale": scale, "output_dtype": output_dtype, "transposed": transposed}
    if output_dtype in NAMES:
        keys["output_scale"], values = 4.0, 4 * values
    ours = ct.scaled_conv(x, w, bias, 2, 1, **keys)
    assert_same(ours, saturated(values, output_dtype))


@pytest.mark.parametrize("dtype", [E4M3, E5M2])
def test_pooling_in_fp8(dtype):
    x = small_integers(2, 8, 8, 6, dtype=dtype)
    assert_same(ct.max_pool2d(x, 2), F.max_pool2d(x.float(), 2).to(dtype))
    assert_same(ct.avg_pool2d(x, 2), F.avg_pool2d(x.float(), 2).to(dtype))
    ours = ct.scaled_avg_pool(x, 2, scale=64, output_scale=torch.tensor(4.0))
    assert_same(ours, saturated(256 * F.avg_pool2d(x.float(), 2), dtype))


def test_scaled_layers_under_compile_and_vmap():
    def layers(x, w):
        y = ct.scaled_conv(x, w, scale=0.5, output_scale=0.25)
        return ct.scaled_avg_pool(ct.max_pool2d(y, 2), 2, scale=4, output_dtype=torch.float32)

    x, w = small_integers(2, 4, 10, 10, dtype=E4M3), small_integers(6, 4, 3, 3, dtype=E4M3)
    for backend in "aot_eager", "convops":
        assert_same(torch.compile(layers, backend=backend, fullgraph=True)(x, w), layers(x, w))
    assert_same(torch.vmap(layers, (0, None))(x[:, None], w)[:, 0], layers(x, w))


def test_arrays_of_fp8_from_numpy_and_dlpack():
    x, w = small_integers(1, 4, 6, 6, dtype=E4M3), small_integers(3, 4, 3, 3, dtype=E5M2)
    wanted = saturated(16 * F.conv2d(x.float(), w.float()), E4M3)
    assert_same(convops.conv(x, w, scale=8, output_scale=2), wanted)
    x = x.float().numpy().astype(ml_dtypes.float8_e4m3fn)
    w = w.float().numpy().astype(ml_dtypes.float8_e5m2)
    y = convops.conv(x, w, scale=8, output_scale=2)
    assert y.dtype == x.dtype
    np.testing.assert_array_equal(y.astype(np.float32), wanted.float())
    assert convops.conv(x, w, output_dtype=ml_dtypes.float8_e5m2).dtype == w.dtype


def chain(shape, dtype, *nodes):
    """Each node reads the one before it, and then the constants that it names."""
    names = ["x", *(f"y{i}" for i in range(len(nodes)))]
    linked = [
        {**node, "inputs": [names[i], *node.get("inputs", [])], "outputs": [names[i + 1]]}
        for i, node in enumerate(nodes)
    ]
    inputs = [{"name": "x", "shape": shape, "dtype": dtype}]
    return {"inputs": inputs, "nodes": linked, "outputs": names[-1:]}


@pytest.mark.parametrize("fuse", [False, True])
@pytest.mark.parametrize("size", [10, 300])
def test_a_graph_of_layers_in_f64(size, fuse):
    x, w, v, b = noise(1, 3, size, size), noise(16, 3, 3, 3), noise(16, 4, 2, 2), noise(16)
    activation = {"kind": "leaky_relu", "slope": 0.1}
    description = chain(
        [1, 3, None, None],
        "f64",
        {"op": "conv", "inputs": ["w", "b"], "pad": 1, "activation": activation},
        {"op": "max_pool", "kernel": 2},
        {"op": "conv_transpose", "inputs": ["v"], "stride": 2},
        {"op": "lp_pool", "kernel": 2},
    )
    constants = {"w": w.to(memory_format=torch.channels_last), "v": v, "b": b}
    y = F.max_pool2d(F.leaky_relu(F.conv2d(x, w, b, padding=1), 0.1), 2)
    wanted = F.lp_pool2d(F.conv_transpose2d(y, v, stride=2), 2, 2)
    ours = convops.Graph(description, constants, fuse=fuse)(x)
    torch.testing.assert_close(ours, wanted, rtol=0, atol=1e-12)


def test_a_convolution_of_nothing_in_f64_gives_its_bias():
    description = chain([1, 2, None], "f64", {"op": "conv", "inputs": ["w", "b"], "pad": 1})
    ours = convops.Graph(description, {"w": noise(3, 2, 1), "b": noise(3)})(noise(1, 2, 0))
    assert torch.equal(ours, noise(3).view(1, 3, 1).expand(1, 3, 2))


@pytest.mark.parametrize("dtype", [E4M3, E5M2])
def test_a_graph_casts_to_and_from_fp8(dtype):
    to_float, to_fp8 = {"op": "cast", "dtype": "f32"}, {"op": "cast", "dtype": NAMES[dtype]}
    codes = torch.arange(256, dtype=torch.uint8).view(dtype).view(1, 4, 8, 8)
    assert_same(convops.Graph(chain([1, 4, 8, 8], NAMES[dtype], to_float))(codes), codes.float())

    x, w = small_integers(1, 4, 8, 8, dtype=dtype), small_integers(5, 4, 3, 3, dtype=E4M3)
    nodes = to_float, {"op": "conv", "inputs": ["w"]}, {"op": "multiply", "inputs": [9]}, to_fp8
    wanted = saturated(9 * F.conv2d(x.float(), w.float()), dtype)
    assert_same(convops.Graph(chain([1, 4, 8, 8], NAMES[dtype], *nodes), {"w": w})(x), wanted)
    there_and_back = chain([1, 4, 8, 8], NAMES[dtype], *nodes, to_float)
    assert_same(convops.Graph(there_and_back, {"w": w})(x), wanted.float())


X8 = torch.ones(1, 2, 4).to(E4M3)


def graph_of(dtype, node, weights=None):
    return convops.Graph(chain([1, 2, 4], dtype, node), {"w": X8 if weights is None else weights})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ct.conv1d(X8.double(), X8.float()), "f64"),
        (lambda: ct.scaled_conv(X8.float(), X8, scale=1), "must be float8_e4m3fn or"),
        (lambda: ct.scaled_conv(X8, X8.float(), scale=1), "weights"),
        (lambda: ct.scaled_conv(X8, X8, scale=torch.ones(3)), "scale must have 1 value"),
        (lambda: ct.scaled_conv(X8, X8, scale=1, output_dtype=torch.int8), "output_dtype"),
        (lambda: ct.scaled_conv(X8, X8, scale=1, output_scale=2, output_dtype=torch.half), "fp8"),
        (lambda: ct.lp_pool1d(X8, 2, 2), "lp_pool"),
        (lambda: convops.conv(X8, X8, input_zero_point=1), "input_zero_point does not apply"),
        (lambda: graph_of("f64", {"op": "relu"}), "only a convolution or a pooling takes f64"),
        (lambda: graph_of("f64", {"op": "cast", "dtype": "f32"}), "only a convolution or a"),
        (lambda: graph_of("f64", {"op": "conv", "inputs": ["w"]}), "must be f64, as x is"),
        (lambda: graph_of("f64", {"op": "dequantize", "inputs": [1]}), r"x \(f64\) must be u8"),
        (lambda: graph_of("f64", {"op": "avg_pool", "kernel": 2})(X8.float()), "must be f64"),
        (lambda: graph_of("f32", {"op": "relu"})(X8.double()), "must be f32, f16 or bf16"),
        (lambda: graph_of("f8_e4m3", {"op": "conv", "inputs": ["w"]}), "cast it first"),
        (lambda: graph_of("i64", {"op": "cast", "dtype": "f32"}), "only max_unpool takes i64"),
    ],
)
def test_bad_input_raises(call, message):
    with pytest.raises(convops.Error, match=message):
        call()
