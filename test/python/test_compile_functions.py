"""torch.compile(backend="convops") on maps, masks, reductions and norms, against eager PyTorch."""

import math

import pytest
import torch
from compiled_models import compare
from torch import nn
from torch.nn import functional as F

from convops.torch.compiler import backend

SPECIAL = torch.tensor([math.nan, math.inf, -math.inf, 0.0, -0.0, 0.1, -2.5, 1.0, 3.0, -1.0, 1e30])


def steps(y):
    """Whole numbers from -2 to 2, so that comparisons meet ties."""
    return y.mul(3).round().clamp(-2, 2)


MAPPED = {
    "functions": lambda m, y: [
        *(f(y) for f in (torch.exp, torch.sin, torch.cos, torch.abs, abs, torch.neg, torch.square)),
        *(f(y.abs() + 0.5) for f in (torch.log, torch.reciprocal, torch.rsqrt)),
    ],
    "functions in place": lambda m, y: y.sin_().exp_().rsqrt_().log_().abs_().neg_().pow_(2),
    "powers": lambda m, y: (y**3, 2**y, torch.pow(y.abs() + 1, y), (y.exp()).pow(-1.5)),
    "extremes of two": lambda m, y: (
        torch.maximum(y, y.cos()),
        y.minimum(m.vector[:, None, None]),
        torch.max(y, -y),
        y.min(other=y * y),
    ),
    "clamps by tensors": lambda m, y: (
        y.clamp(y.sin(), y.cos()),
        torch.clamp(y, max=m.vector.view(8, 1, 1) / 4),
        y.clamp_min(y * y),
        y.clamp_max(0.25),
        y.clamp_(min=y.mean()),
    ),
    "comparisons": lambda m, y: [
        f(steps(y), other)
        for f in (torch.eq, torch.ne, torch.lt, torch.le, torch.gt, torch.ge)
        for other in (1, steps(y.cos()))
    ],
    "logic": lambda m, y: [
        (a := y > 0) & (b := y.abs() < 0.5),
        a | b,
        a ^ b,
        ~a,
        a == b,
        torch.logical_and(steps(y), b),
        torch.cat([a, b], 1).transpose(1, 2).contiguous(),
        steps(y).bool(),
    ],
    "choices": lambda m, y: (
        torch.where(y > 0, y, y.exp() - 1),
        torch.where(y[:, :1] > 0, 1.5, y),
        torch.where(y > 0, 1.0, -1.0),
        y.where(y < 0, m.vector[:, None, None]),
        y.masked_fill(m.matrix[0] > 0, -math.inf),
        y.masked_fill_(y > 0.5, 2),
    ),
    "masks as numbers": lambda m, y: (
        y * (y > 0),
        (y > 0) * 0.5,
        (y > 0).float().mean(1),
        (y > 0).sum(2, dtype=torch.float32),
        y + (m.matrix[0] > 0),
    ),
    "softmax": lambda m, y: (
        y.softmax(1),
        F.softmax(100 * y[:, :, :1, :1], dim=-4),
        torch.softmax(y, -1, torch.float32),
        F.log_softmax(y, 2),
        torch.special.log_softmax(y.flatten(), 0),
    ),
    "reductions": lambda m, y: [
        f(y, dim, keepdim)
        for f in (torch.sum, torch.mean, torch.amax, torch.amin)
        for dim, keepdim in [(1, True), ((0, -1), False), ([0, 1, 2, 3], True)]
    ],
    "reductions of all": lambda m, y: (y.abs().sum(), y.mean(), y.max(), torch.min(y), y.amax()),
    "vector norms": lambda m, y: [
        *(torch.linalg.vector_norm(y, p, (2, 3), True) for p in (1, 2, 3, math.inf, -math.inf)),
        y.norm(p=2, dim=(1, 2), keepdim=True),
        torch.norm(y),
        torch.linalg.norm(y, dim=-1),
        F.normalize(y),
        F.normalize(y * 0, p=1, dim=3),
    ],
    "instance_norm": lambda m, y: (
        F.instance_norm(y),
        F.instance_norm(y.flatten(2), weight=m.vector, bias=-m.vector, eps=0.1),
        F.instance_norm(y, m.vector, m.vector * 2, use_input_stats=False),
    ),
    "group_norm": lambda m, y: (
        F.silu(F.group_norm(y, 4, m.vector, -m.vector)),
        torch.group_norm(y.unsqueeze(2), 1, eps=0.1),
        F.group_norm(y.amax((2, 3)), 2, y.mean((0, 2, 3)), eps=0.1),
    ),
    "attention": lambda m, y: (
        F.scaled_dot_product_attention(y, y.sin(), y.cos()),
        F.scaled_dot_product_attention(y.transpose(1, 2), *[y.permute(0, 2, 1, 3)] * 2, scale=0.5),
        F.scaled_dot_product_attention(y.mean(0), y.amax(0)[:, :7], y.amin(0)[:, :7, :5]),
    ),
    "norms of several axes": lambda m, y: (
        F.layer_norm(y[:, :, :5], (5, 12), m.matrix, m.matrix * 2),
        torch.layer_norm(y, (8, 10, 12)),
        F.rms_norm(y, (12,), m.matrix[0]),
        F.rms_norm(y * 1e-4, (10, 12)),
        torch.rms_norm(y, (12,), eps=0.1),
    ),
}


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("name", MAPPED)
def test_a_function_joins_the_graph(name, memory_format, graph_runs):
    assert compare(MAPPED[name], memory_format=memory_format) == set()
    assert len(graph_runs) == 2


LEFT = {
    "a sum of masks": lambda m, y: (y > 0) + (y < -0.5),
    "a count": lambda m, y: (y > 0).sum(1),
    "an integer, which wraps": lambda m, y: (steps(y) * 100).to(torch.int8),
    "rounding to decimals": lambda m, y: steps(y).round(decimals=1),
    "the place of a maximum": lambda m, y: tuple(y.max(1)),
    "a norm of matrices": lambda m, y: torch.linalg.norm(y, 1, dim=(2, 3)),
    "a sum in float64": lambda m, y: y.sum(1, dtype=torch.float64).float(),
    "running statistics": lambda m, y: (
        F.instance_norm(y, mean := y.mean((0, 2, 3)) + 1, torch.ones(8)),
        mean * 2,
    ),
    "masked attention": lambda m, y: F.scaled_dot_product_attention(y, y, y, is_causal=True),
}


@pytest.mark.parametrize("name", LEFT)
def test_a_form_that_graphs_lack_stays_with_pytorch(name, graph_runs):
    assert compare(LEFT[name])
    assert graph_runs


def test_the_layers_of_torch_nn_are_one_graph(graph_runs):
    up = nn.ConvTranspose2d(8, 8, 3, stride=2, padding=1)
    layers = nn.Sequential(
        nn.InstanceNorm2d(8, affine=True),
        nn.PixelUnshuffle(2),
        nn.GroupNorm(4, 32),
        nn.PixelShuffle(2),
        nn.Upsample((6, 7), mode="bicubic"),
        nn.LayerNorm((6, 7)),
        nn.RMSNorm(7),
        nn.Softmax2d(),
        nn.LogSoftmax(-1),
    )
    assert compare(lambda m, y: layers(up(y, output_size=(20, 24)))) == set()
    assert len(graph_runs) == 2


def assert_same(function, *inputs, **tolerances):
    with torch.no_grad():
        ours = torch.compile(function, backend=backend, fullgraph=True)(*inputs)
        torch.testing.assert_close(ours, function(*inputs), equal_nan=True, **tolerances)


def test_infinity_and_nan_give_what_pytorch_gives(always_gains, graph_runs):
    def functions(a, b):
        unary = torch.exp, torch.log, torch.reciprocal, torch.rsqrt, torch.sin, torch.floor
        binary = torch.maximum, torch.minimum, torch.pow, torch.lt, torch.ge, torch.ne, torch.clamp
        rows = torch.amax, torch.amin, torch.sum, torch.softmax, torch.log_softmax
        pairs = torch.cat([(a * 1).unsqueeze(-1), (b * 1).unsqueeze(-1)], -1)
        return [
            *(f(a) for f in unary),
            *(f(a, b) for f in binary),
            *(a**exponent for exponent in (0, 0.5, -0.5, 1, 2, 3, -1, -2, 1.5)),
            *(f(pairs, -1) for f in rows),
            torch.where(a.bool(), b, a),
        ]

    a, b = (part.contiguous() for part in torch.meshgrid(SPECIAL, SPECIAL, indexing="ij"))
    assert_same(functions, a, b)
    assert graph_runs


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_number_is_compared_in_the_type_of_the_tensor(dtype, always_gains, graph_runs):
    assert_same(lambda x: (x == 0.1, x > 0.1, x < 0.1), SPECIAL.to(dtype))
    assert len(graph_runs) == 1


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.int8, torch.bfloat16])
def test_an_input_of_another_dtype_is_promoted(dtype, always_gains, graph_runs):
    x, other = torch.randn(4, 33), torch.randint(0, 256, (33,)).to(dtype)
    assert_same(lambda x, other: (x * other, other.float() / 255, x.maximum(other)), x, other)
    assert len(graph_runs) == 1


def test_a_cast_rounds_and_starts_a_graph_of_its_type(always_gains, graph_runs):
    assert_same(lambda x: x.abs().bfloat16().neg().float() + x, torch.randn(50), rtol=0, atol=0)
    assert len(graph_runs) == 3


def test_attention_with_many_scores_stays_with_pytorch(always_gains, graph_runs):
    for length in 4096, 4097:
        x = torch.randn(1, 1, length, 2)
        assert_same(lambda x: F.scaled_dot_product_attention(x, x, x), x)
        assert len(graph_runs) == 1
        torch.compiler.reset()


def test_rows_that_become_empty(always_gains, graph_runs):
    def function(x):
        rest = x.sin()[:, 3:]
        return rest.sum(1), rest.norm(dim=1), rest.softmax(1), rest.amax(0), rest > 0

    compiled = torch.compile(function, backend=backend, dynamic=True)
    for x in torch.randn(2, 8), torch.randn(2, 3):
        torch.testing.assert_close(compiled(x), function(x))
    assert graph_runs
