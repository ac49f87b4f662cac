"""Random modules under torch.compile(backend="convops"), against eager PyTorch."""

import contextlib
import copy
import itertools
import math
import random
from types import SimpleNamespace

import pytest
import torch
from breadth import scaled
from random_modules import random_module

import convops.torch as ct

pytestmark = pytest.mark.filterwarnings("ignore")

SEEDS = 32
TOLERANCE = 1e-4  # of a tensor's largest finite magnitude
CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}


def draw_inputs(dice, shape, channels_last, finite):
    """Two tensors, of which the second may be the first or a view of it."""
    x = torch.randn(shape)
    if not finite and x.numel():
        x.view(-1)[dice.randrange(x.numel())] = dice.choice([math.inf, -math.inf, math.nan])
    if channels_last and len(shape) in CHANNELS_LAST:
        x = x.contiguous(memory_format=CHANNELS_LAST[len(shape)])
    return [x, dice.choice([x, x[:], torch.randn(shape), torch.randn(shape)])]


def observe(run, model, inputs, mode):
    """All that a caller can see of one call: results, hooks' copies, inputs, state, gradients."""
    inputs = copy.deepcopy(inputs)
    with mode():
        results = run(*inputs)
        kept = [t for layer in model.modules() for t in getattr(layer, "kept", ())]
        for layer in model.modules():
            getattr(layer, "kept", []).clear()
        gradients = []
        if results[-1].requires_grad:
            weights = [weight for weight in model.parameters() if weight.requires_grad]
            loss = results[-1].sin().sum()
            gradients = torch.autograd.grad(loss, weights, materialize_grads=True)
    return SimpleNamespace(
        tensors=[*results, *kept, *inputs], buffers=[*model.buffers()], gradients=gradients
    )


def shared_memory(tensors):
    addresses = [t.untyped_storage().data_ptr() for t in tensors if t.numel()]
    return [a == b for a, b in itertools.combinations(addresses, 2)]


def layouts(tensors):
    """The order in memory of the axes that are longer than 1."""
    return [t.squeeze().dim_order() for t in tensors if t.numel() and 0 not in t.stride()]


def assert_same_values(ours, theirs, nans_may_spread):
    for got, wanted in zip(ours, theirs, strict=True):
        if nans_may_spread and got.shape == wanted.shape and wanted.isnan().any():
            either = got.isnan() | wanted.isnan()
            got, wanted = got.masked_fill(either, 0), wanted.masked_fill(either, 0)
        finite = wanted.detach().double().nan_to_num(0, 0, 0)
        largest = float(finite.abs().max()) if finite.numel() else 0
        tolerance = TOLERANCE * max(largest, 1)
        torch.testing.assert_close(got, wanted, rtol=0, atol=tolerance, equal_nan=True)
        assert got.requires_grad == wanted.requires_grad


def assert_same(ours, theirs, interpolates):
    """How far a NaN spreads depends on whether a kernel skips its products with zero: with the
    weight of a neighbour in interpolation, and with padding in a gradient.
    """
    assert_same_values(ours.tensors + ours.buffers, theirs.tensors + theirs.buffers, interpolates)
    assert_same_values(ours.gradients, theirs.gradients, nans_may_spread=True)
    for trait in layouts, shared_memory:
        assert trait(ours.tensors) == trait(theirs.tensors), (
            trait(ours.tensors),
            trait(theirs.tensors),
        )


def compare(seed, backend):
    torch.compiler.reset()
    torch.manual_seed(seed)
    dice = random.Random(-seed)
    rank, channels, channels_last = dice.choice([1, 2, 2, 2, 3]), dice.choice([1, 3, 4]), seed % 2

    def draw_shape(batches, sizes):
        return dice.choice(batches), channels, *dice.choices(sizes, k=rank)

    first = draw_shape([1, 2], [1, 2, 5, 6, 7, 9])
    stock, source = random_module(seed, draw_inputs(dice, first, channels_last, True))
    mode = dice.choice([torch.no_grad, torch.no_grad, torch.inference_mode, torch.enable_grad])
    for weight in stock.parameters():
        weight.requires_grad_(dice.random() < 0.7)
    model = copy.deepcopy(stock)
    promise = dice.choice([None, None, "freeze", "scope"])
    options = {"freeze": True} if promise == "freeze" and backend == "convops" else None
    dynamic = dice.choice([None, True])
    compiled = torch.compile(model, backend=backend, options=options, dynamic=dynamic)
    print(source, f"{mode.__name__}, {promise=}, {dynamic=}", sep="\n")

    interpolates = "linear'" in source or "cubic'" in source
    shapes = first, first, draw_shape([2, 3], range(2, 12)), draw_shape([0, 1, 2], [0, 1, 1, 2, 3])
    with ct.constant_weights() if promise == "scope" else contextlib.nullcontext():
        for call, shape in enumerate(shapes):
            inputs = draw_inputs(random.Random(seed), shape, channels_last, finite=call != 1)
            backup = copy.deepcopy(stock)
            try:
                theirs = observe(stock, stock, inputs, mode)
            except (RuntimeError, ValueError, IndexError, AssertionError):
                stock = backup  # these sizes do not suit the module
                continue
            print("call", call, "on", shape)
            assert_same(observe(compiled, model, inputs, mode), theirs, interpolates)
            for weight in [*model.parameters(), *stock.parameters()] if not promise else []:
                weight.data.view(-1)[weight.numel() // 2 :][:1] += 0.25


@pytest.mark.parametrize("seed", range(scaled(SEEDS)))
def test_a_random_module(seed, request):
    if seed % 3:
        request.getfixturevalue("always_gains")
    try:
        compare(seed, "convops")
    except Exception:
        try:
            compare(seed, "eager")
        except Exception as error:
            pytest.skip(f"Dynamo alone departs from eager PyTorch: {str(error)[:80]}")
        raise
