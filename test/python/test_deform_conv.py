"""Deformable convolution against torchvision's: arrays, functions, layers and torch.compile."""

import copy
import math
import pickle
import random

import numpy as np
import pytest
import torch
from breadth import scaled
from torch.utils.flop_counter import FlopCounterMode
from torchvision import ops

import convops
import convops.torch as ct


def draw(seed, dtype=torch.float64):
    """The tensors, some of which may be None, and the other arguments."""
    dice = random.Random(seed)
    torch.manual_seed(seed)

    def pair(least, most):
        return dice.randint(least, most), dice.randint(least, most)

    groups, offset_groups = dice.choice([(1, 1), (1, 1), (2, 1), (1, 3), (2, 3), (2, 2)])
    channels = math.lcm(groups, offset_groups) * dice.choice([1, 4, 9])
    window = {"stride": pair(1, 2), "padding": pair(0, 2), "dilation": pair(1, 2)}
    x = torch.randn(dice.randint(1, 3), channels, *pair(6, 12))
    weight = torch.randn(groups * dice.choice([1, 5, 17]), channels // groups, *pair(1, 3))
    pixels = torch.conv2d(x, weight, groups=groups, **window).shape[2:]
    samples = offset_groups * weight[0, 0].numel()
    tensors = {
        "input": x.to(memory_format=torch.channels_last) if seed % 2 else x,
        # Sixteenths, so that a position is exact in f32, and not whole, where gradients jump.
        "offset": (torch.randint(-24, 24, (len(x), 2 * samples, *pixels)) + 0.5) / 8,
        "weight": weight,
        "bias": torch.randn(len(weight)) if dice.random() < 0.5 else None,
        "mask": torch.rand(len(x), samples, *pixels) if dice.random() < 0.5 else None,
    }
    return {name: t.to(dtype) for name, t in tensors.items() if t is not None}, window


def with_gradients(function, tensors, window):
    leaves = {name: tensor.detach().requires_grad_() for name, tensor in tensors.items()}
    y = function(**leaves, **window)
    grad = torch.arange(y.numel()).remainder(7).sub(3).view(y.shape).to(y.dtype)
    return [y, *torch.autograd.grad(y, list(leaves.values()), grad)]


def assert_near(ours, theirs, share):
    for got, wanted in zip(ours, theirs, strict=True):
        bound = share * wanted.abs().max().item()
        torch.testing.assert_close(got.to(wanted.dtype), wanted, rtol=0, atol=bound)


@pytest.mark.parametrize("seed", range(scaled(36)))
def test_random_problems(seed):
    dtype, share = [(torch.float32, 1e-5), (torch.float64, 1e-13), (torch.bfloat16, 2e-2)][seed % 3]
    tensors, window = draw(seed, dtype)
    exact = {name: tensor.double() for name, tensor in tensors.items()}
    ours = with_gradients(ct.deform_conv2d, tensors, window)
    theirs = with_gradients(ops.deform_conv2d, exact, window)
    assert_near(ours, theirs, share)
    assert ours[0].stride() == theirs[0].stride()
    assert {result.dtype for result in ours} == {dtype}


@pytest.mark.parametrize("seed", range(6))
def test_arrays(seed):
    tensors, window = draw(seed)
    y, *gradients = with_gradients(ops.deform_conv2d, tensors, window)
    wanted = dict(zip(tensors, gradients, strict=True))
    x, offsets, w, bias, mask = (
        tensors[name].numpy() if name in tensors else None
        for name in ("input", "offset", "weight", "bias", "mask")
    )
    keys = {"pad": window.pop("padding"), "groups": x.shape[1] // w.shape[1], **window}
    grad = (np.arange(y.numel()) % 7 - 3.0).reshape(y.shape)
    found = [convops.deform_conv(x, w, offsets, bias, mask, **keys)]
    found += convops.deform_conv_grad_input(grad, x, w, offsets, mask, **keys)
    found += [convops.deform_conv_grad_weights(grad, x, w.shape, offsets, mask, **keys)]
    names = [name for name in ("input", "offset", "mask", "weight") if name in wanted]
    assert_near(map(torch.from_numpy, found), [y, *map(wanted.get, names)], 1e-13)


def small(dtype=torch.float64):
    torch.manual_seed(0)
    shapes = (2, 4, 4, 5), (2, 16, 3, 4), (2, 2, 2, 2), (2,), (2, 8, 3, 4)
    return [torch.randn(shape, dtype=dtype, requires_grad=True) for shape in shapes]


def masked(x, offset, weight, bias, mask, function=ct.deform_conv2d):
    return function(x, offset, weight, bias, mask=mask)


def test_gradcheck():
    assert torch.autograd.gradcheck(masked, small())


def test_the_gradients_of_broadcast_operands_have_memory_of_their_own():
    x, offset, *rest = small()
    tensors = [x[:1, :1].expand_as(x), offset[:1].expand_as(offset), *rest]
    ours, theirs = (
        torch.autograd.grad(masked(*tensors, function).sum(), tensors)
        for function in (ct.deform_conv2d, ops.deform_conv2d)
    )
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize("far", [1e9, -3e38, math.inf, -math.inf])
def test_an_offset_far_outside_samples_zero(far):
    x, offset, weight, *_ = small(torch.float32)
    y = ct.deform_conv2d(x, torch.full_like(offset, far), weight)
    assert not y.any()
    assert not torch.autograd.grad(y.sum(), x)[0].any()


@pytest.mark.parametrize("in_dims", [(0, 0, None, None, None), (None, None, 0, None, 0)])
def test_vmap_of_gradients(in_dims):
    tensors = [
        t.detach() if dim is None else torch.stack([t, t / 2, -t]).detach()
        for t, dim in zip(small(), in_dims, strict=True)
    ]
    slopes = torch.func.grad(lambda *t: masked(*t).square().sum(), (0, 1, 2, 3, 4))
    each = [
        slopes(*(t if dim is None else t[i] for t, dim in zip(tensors, in_dims, strict=True)))
        for i in range(3)
    ]
    wanted = tuple(map(torch.stack, zip(*each, strict=True)))
    torch.testing.assert_close(torch.vmap(slopes, in_dims)(*tensors), wanted)


@pytest.mark.parametrize("has_mask", [False, True])
def test_the_operator_passes_the_checks_of_torch_library(has_mask):
    x, offset, weight, bias, mask = small(torch.float32)
    x = x.detach().to(memory_format=torch.channels_last).requires_grad_()
    arguments = x, offset, mask if has_mask else None, weight, bias, [1, 1], [0, 0], [1, 1], 2
    results = torch.library.opcheck(torch.ops.convops.deform_conv, arguments)
    assert set(results.values()) == {"SUCCESS"}


def test_autocast_and_flops():
    x, *rest = small(torch.float32)
    with torch.autocast("cpu", torch.bfloat16), FlopCounterMode(display=False) as counter:
        ours = masked(x.bfloat16(), *rest)
    theirs = masked(x.bfloat16().float(), *rest, ops.deform_conv2d)
    torch.testing.assert_close(ours, theirs.bfloat16())
    assert counter.get_total_flops() == 2 * ours.numel() * 8


class Block(torch.nn.Module):
    def __init__(self, has_bias=True):
        super().__init__()
        self.steering = torch.nn.Conv2d(8, 54, 3, padding=1)
        self.deformable = ops.DeformConv2d(8, 16, 3, padding=1, bias=has_bias)
        self.norm = torch.nn.BatchNorm2d(16).eval()

    def forward(self, x):
        offset, mask = self.steering(x).split([36, 18], dim=1)
        return self.norm(self.deformable(x, offset, mask.sigmoid())).relu()


def test_convert_pickle_and_revert():
    stock, x = Block(), torch.randn(2, 8, 9, 9)
    ours = pickle.loads(pickle.dumps(ct.convert(copy.deepcopy(stock))))
    assert type(ours.deformable) is ct.nn.DeformConv2d
    torch.testing.assert_close(ours(x), stock(x))
    assert ct.problems(ours, x) == ct.problems(stock, x)
    assert ct.problems(stock, x)[1]["offset_groups"] == 2
    assert type(ct.revert(ours).deformable) is ops.DeformConv2d


@pytest.mark.parametrize("has_bias", [False, True])
@pytest.mark.parametrize("converts", [False, True])
@pytest.mark.parametrize("freeze", [False, True])
def test_compile_makes_one_graph(has_bias, converts, freeze, graph_runs):
    stock = Block(has_bias)
    model = ct.convert(copy.deepcopy(stock)) if converts else stock
    compiled = torch.compile(model, backend="convops", options={"freeze": freeze}, fullgraph=True)
    with torch.no_grad():
        for size in 9, 12:
            x = torch.randn(2, 8, size, size)
            torch.testing.assert_close(compiled(x), stock(x), check_stride=True)
    assert len(graph_runs) == 2
    assert "deform_conv" in [step.problem["op"] for step in graph_runs[0].steps if step.problem]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_compile_trains_on_our_operator(dtype, graph_runs):
    model, x = Block().to(dtype), torch.randn(2, 8, 9, 9, dtype=dtype)
    with torch.profiler.profile() as profile:
        loss = torch.compile(model, backend="convops", fullgraph=True)(x).sum()
        ours = torch.autograd.grad(loss, list(model.parameters()))
    names = {event.name for event in profile.events()}
    assert "convops::deform_conv_grad_input" in names
    assert_near(ours, torch.autograd.grad(model(x).sum(), list(model.parameters())), 1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x, o, w, b, m: ct.deform_conv2d(x[0], o, w), "input .* must have rank 4"),
        (lambda x, o, w, b, m: ct.deform_conv2d(x[:, :3], o, w), "must be a multiple of those"),
        (lambda x, o, w, b, m: ct.deform_conv2d(x, o[:, :7], w), r"offsets \(7\) .* of 8"),
        (lambda x, o, w, b, m: ct.deform_conv2d(x, o[:1], w), "the shape of offsets"),
        (lambda x, o, w, b, m: ct.deform_conv2d(x, o, w, stride=2), "the shape of offsets"),
        (lambda x, o, w, b, m: ct.deform_conv2d(x, o, w, mask=m[:, :4]), "the shape of mask"),
        (lambda x, o, w, b, m: ct.deform_conv2d(x, o, w, b[:1]), "the shape of bias"),
        (lambda x, o, w, b, m: ct.deform_conv2d(x, o.float(), w), "f64"),
        (lambda *t: torch.autograd.gradgradcheck(masked, t), "no second derivatives"),
    ],
)
def test_bad_input_raises(call, message):
    with pytest.raises(convops.Error, match=message):
        call(*small())
