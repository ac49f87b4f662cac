"""torch.compile(backend="convops") on each operation, against eager PyTorch."""

import math

import pytest
import torch
from compiled_models import AfterConv, compare
from torch import nn
from torch.nn import functional as F

from convops.torch.compiler import backend


def resized(y, **options):
    return F.interpolate(y, **options)


MAPPED = {
    "conv": lambda m, y: F.conv2d(y, m.filters, m.vector, (2, 1), (1, 0), (1, 2), 2),
    "conv same": lambda m, y: F.conv2d(y, weight=m.filters, padding="same", groups=2),
    "conv 1-D": lambda m, y: F.conv1d(y.flatten(2), m.filters.flatten(2), stride=3, groups=2),
    "conv 3-D": lambda m, y: F.conv3d(y.unsqueeze(2), m.filters.unsqueeze(2), groups=2),
    "conv with computed filters": lambda m, y: F.conv2d(y, y[:, :, :2, :2] / 8),
    "conv on one pixel": lambda m, y: [
        F.conv2d(y.mean((2, 3), True), m.matrix[:, :8, None, None], bias, padding=padding).relu()
        for bias, padding in [(None, 0), (m.vector[:5], 0), (None, 1)]
    ],
    "conv_transpose": lambda m, y: F.conv_transpose2d(y, m.filters, m.vector, 2, 1, (1, 0), 2),
    "max_pool": lambda m, y: (
        F.max_pool2d(y, 3, 2, 1, ceil_mode=True),
        F.max_pool2d(y, 2, [], 0, 2),
    ),
    "avg_pool": lambda m, y: (
        F.avg_pool2d(y, 3, 2, 1, True, False),
        F.avg_pool2d(y, (2, 3), divisor_override=5),
    ),
    "adaptive": lambda m, y: (F.adaptive_avg_pool2d(y, (None, 5)), F.adaptive_max_pool2d(y, 1)),
    "mean": lambda m, y: (y.mean((2, 3)), y.mean([-1, -2], keepdim=True), torch.mean(y, dim=1)),
    "linear": lambda m, y: (F.linear(y, m.matrix, m.vector[:5]), y @ m.matrix.t()),
    "linear of other ranks": lambda m, y: [
        F.linear(x, m.matrix, m.vector[:5]).relu()
        for x in (
            y.mean((0, 1, 2)),
            y.mean((0, 1)),
            y.mean(0)[:1],
            y.flatten(0, 2),
            y.mean(0),
            y.unsqueeze(1),
        )
    ],
    "arithmetic": lambda m, y: (1 - y) * m.vector.view(8, 1, 1) / 3 + torch.sub(-y, y.mul(y)),
    "infinity": lambda m, y: (y + math.inf, F.pad(y, (1, 1), value=-math.inf)),
    "in-place arithmetic": lambda m, y: y.add_(1).mul_(y).sub_(2).div_(m.vector[:, None, None]),
    "in place on a view": lambda m, y: y[:, :5].permute(0, 2, 3, 1).relu_().add_(1),
    "activations": lambda m, y: [
        f(4 * y)
        for f in (F.relu, F.relu6, F.silu, F.hardswish, F.hardsigmoid, F.gelu, F.leaky_relu)
    ],
    "functions": lambda m, y: [y.sigmoid(), torch.tanh(y), y.erf(), y.relu().add(1).sqrt()],
    "parameters": lambda m, y: [
        F.gelu(y, approximate="tanh"),
        F.leaky_relu(y, 0.3),
        F.hardtanh(y, -0.2, 0.4),
        y.clamp(max=0.1),
        y.clamp(0.1, math.inf),
    ],
    "batch_norm": lambda m, y: (
        F.batch_norm(y, m.vector, m.vector * 2, -m.vector, m.vector, eps=0.1),
        F.batch_norm(y, m.vector, m.vector),
        F.batch_norm(y.mean((2, 3)), m.vector, m.vector, m.vector),
    ),
    "layer_norm": lambda m, y: F.layer_norm(y.permute(0, 2, 3, 1), (8,), m.vector, -m.vector, 0.1),
    "concat": lambda m, y: (torch.cat([y, y.relu()], 1), torch.cat((y, y), dim=-1)),
    "split": lambda m, y: (torch.mul(*y.chunk(2, 1)), y.split([3, 7], dim=2)[1].relu()),
    "slice": lambda m, y: y[..., 1::2, :-3].relu(),
    "numbers and None as indices": lambda m, y: [
        part.relu()
        for part in (y[1], y[:, -1, None, 2:], y[None], y[..., None, 3], y[0, 1, -2, 3], y[...])
    ],
    "unbind and select": lambda m, y: (torch.mul(*y.unbind()), y.unbind(-1)[3] * y.select(3, -1)),
    "padding modes": lambda m, y: [
        (padded := F.pad(y, (1, 2, 3, 0), mode=mode), F.conv2d(padded.add(1), m.filters, groups=2))
        for mode in ("reflect", "replicate", "circular")
    ],
    "padding modes in a conv": lambda m, y: [
        F.conv2d(F.pad(y, (1, 2, 3, 0), mode=mode), m.filters, m.vector, groups=2)
        for mode in ("reflect", "replicate", "circular")
    ],
    "elu, mish and prelu": lambda m, y: (
        F.elu(y, 0.7),
        F.mish(y),
        F.prelu(y, m.vector),
        F.prelu(y, m.vector[:1]),
    ),
    "pad": lambda m, y: (F.pad(y, (1, 2, -1, 0)), F.pad(y, (0, 1, 0, 0, 2, 0), value=0.5)),
    "shuffle": lambda m, y: y.view(2, 2, 4, 10, 12).transpose(1, 2).contiguous().view_as(y).relu(),
    "dropout": lambda m, y: F.dropout(y, 0.5, training=False).clone(),
    "nearest": lambda m, y: (resized(y, scale_factor=3), resized(y, size=(20, 12))),
    "factors that are floats": lambda m, y: (
        resized(y, scale_factor=2.0),
        resized(y, scale_factor=(1.0, 3.0), mode="bilinear"),
    ),
    "nearest-exact": lambda m, y: resized(y, scale_factor=2, mode="nearest-exact"),
    "bilinear": lambda m, y: (
        resized(y, scale_factor=2, mode="bilinear"),
        resized(y, scale_factor=2, mode="bilinear", align_corners=True),
        resized(y, size=(7, 17), mode="bilinear"),
        resized(y, scale_factor=1.3, mode="bilinear", align_corners=True),
    ),
    "bicubic": lambda m, y: (
        resized(y, scale_factor=2, mode="bicubic"),
        resized(y, size=(7, 17), mode="bicubic"),
        resized(y, size=(1, 23), mode="bicubic", align_corners=True),
    ),
    "resizing in 3-D": lambda m, y: (
        resized(volume := y.view(2, 2, 4, 10, 12), scale_factor=(2, 1, 3)),
        resized(volume, scale_factor=2, mode="trilinear"),
        resized(volume, size=(3, 11, 5), mode="trilinear", align_corners=True),
    ),
    "pixel shuffles": lambda m, y: (F.pixel_shuffle(y, 2), torch.pixel_unshuffle(y, 2)),
    "expand": lambda m, y: (
        y * y[:, :1].expand_as(y),
        y[:, :, :1].expand(3, -1, -1, 4, -1).contiguous(),
        torch.cat([y, torch.broadcast_to(y[:1], (2, 8, 10, 12))], 1),
    ),
    "products of activations": lambda m, y: (
        y @ y.transpose(2, 3),
        torch.bmm(y[:, :, :1].flatten(2), y.flatten(1, 2).transpose(1, 2)[:, :, :7]),
        y[:, :1].matmul(y[:1].transpose(2, 3)),
        m.matrix @ y.transpose(2, 3),
        y.mean((0, 1)).mm(y.mean((0, 1)).transpose(0, 1)),
        y @ m.matrix.t().expand(8, 12, 5),
    ),
    "NumPy's keywords": lambda m, y: (y.sum(axis=1, keepdims=True), y.chunk(2, axis=1)[1].relu()),
}


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("name", MAPPED)
def test_an_operation_joins_the_graph(name, graph_runs):
    assert compare(MAPPED[name]) == set()
    assert len(graph_runs) == 2


LEFT = {
    "alpha": lambda m, y: torch.add(y, y, alpha=2),
    "floor division": lambda m, y: torch.div(y, 1000, rounding_mode="floor"),
    "another dtype": lambda m, y: y.to(torch.float64) * m.vector[0],
    "indices": lambda m, y: F.max_pool2d(y, 2, return_indices=True),
    "cropped reflection": lambda m, y: F.pad(y, (1, 1, -1, 1), mode="reflect"),
    "fractional nearest": lambda m, y: resized(y, size=(7, 17)),
    "fractional factor": lambda m, y: resized(y, scale_factor=2.05, mode="bilinear"),
    "statistics of the batch": lambda m, y: F.batch_norm(y, None, None, training=True),
    "no batch": lambda m, y: F.conv2d(y[0], m.filters, groups=2),
    "a bound from the data": lambda m, y: y.clamp(max=y.mean().item()),
    "a list as an index": lambda m, y: (y[:, [0, 3]].relu(), y[True].relu()),
    "antialiasing": lambda m, y: resized(y, size=(4, 5), mode="bicubic", antialias=True),
    "a result given as an argument": lambda m, y: torch.exp(y * 2, out=y),
    "a write to a later argument": lambda m, y: (torch.clamp_(min=y * 0.5, input=y), y + 1),
    "the bytes as another dtype": lambda m, y: (y > 0).view(torch.uint8),
    "rank 7": lambda m, y: y.view(2, 2, 4, 2, 5, 3, 4).relu(),
    "empty": lambda m, y: y[:, :0].relu(),
}


@pytest.mark.parametrize("name", LEFT)
def test_an_operation_that_graphs_lack_stays_with_pytorch(name, graph_runs):
    assert compare(LEFT[name])
    assert len(graph_runs) == 2


def unused_result(m, y):
    before = y + 1
    y.relu_()
    return before, y * 2


def view_sees_later_write(m, y):
    flat = y.flatten(1)
    before = flat + 1
    y += 1
    return before, flat * 2, flat


def write_through_view(m, y):
    y[:, :4].relu_()
    return F.conv2d(y, m.filters, groups=2)


def write_after_dropout(m, y):
    F.dropout(y, training=False).relu_()
    return y


def write_by_pytorch(m, y):
    part = y.permute(0, 2, 3, 1)
    y.atan_()
    z = F.conv2d(y, m.filters, groups=2)
    y += 1
    return part, z, y.relu()


def write_to_computed_filters(m, y):
    filters = m.filters * 2
    before = F.conv2d(y, filters, groups=2)
    filters += y.mean()
    return before, F.conv2d(y, filters, groups=2)


@pytest.mark.parametrize(
    "tail",
    [
        unused_result,
        view_sees_later_write,
        write_through_view,
        write_after_dropout,
        write_by_pytorch,
        write_to_computed_filters,
    ],
)
def test_writes_are_seen_as_in_pytorch(tail, graph_runs):
    compare(tail)
    assert graph_runs


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_results_have_the_strides_and_aliases_of_pytorch(memory_format, graph_runs):
    model = AfterConv(lambda m, y: (y, y[:, 2:], y.permute(3, 0, 1, 2).relu()))
    x = torch.randn(2, 3, 5, 6).to(memory_format=memory_format)
    with torch.no_grad():
        results = torch.compile(model, backend="convops")(x)
        torch.testing.assert_close(results, model(x), check_stride=True)
    assert results[1].data_ptr() == results[0][:, 2:].data_ptr()
    assert len(graph_runs) == 1


SIZES = (2, 10, 12), (3, 7, 9), (4, 16, 5)


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_one_graph_serves_changing_sizes(memory_format, graph_runs):
    upsample = nn.Upsample(scale_factor=2)

    def tail(m, y):
        y = upsample(F.max_pool2d(F.leaky_relu(y, 0.2), 2, ceil_mode=True))
        gate = F.adaptive_avg_pool2d(y, 1).view(y.size(0), -1).sigmoid()
        return y * gate.view(y.size(0), 8, 1, 1)

    assert compare(tail, SIZES, memory_format, dynamic=True) <= {"item"}
    assert len(graph_runs) == 2 * len(SIZES)


def test_the_mean_of_nothing_is_nan(graph_runs):
    conv = nn.Conv1d(2, 4, 1)
    compiled = torch.compile(lambda x: conv(x)[:, :, 3:].mean(2), backend=backend, dynamic=True)
    with torch.no_grad():
        assert not compiled(torch.randn(2, 2, 8)).isnan().any()
        assert compiled(torch.randn(2, 2, 3)).isnan().all()
    assert graph_runs


def test_arguments_that_depend_on_a_changing_size(graph_runs):
    def tail(m, y):
        padded = F.pad(y, (0, y.shape[3] % 2, 0, y.shape[2] % 4))
        z = F.conv2d(padded, m.filters, groups=2)
        return resized(z, size=y.shape[2:], mode="bilinear") / y.shape[2] + y

    compare(tail, SIZES, dynamic=True)
    assert len(graph_runs) == 4 * len(SIZES)
