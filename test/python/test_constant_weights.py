"""convops.torch.constant_weights: what it keeps, and when it lets go."""

import contextlib
import weakref

import pytest
import torch
from torch import nn
from torch.nn import functional as F

import convops.torch as ct
from convops._binding.plan import Plan
from convops.torch._weights import packing


@pytest.fixture
def packings(monkeypatch):
    """The size of each packed copy that has been made."""
    sizes, pack = [], Plan.pack

    def counted(plan, *arguments):
        sizes.append(plan.packed_bytes)
        pack(plan, *arguments)

    monkeypatch.setattr(Plan, "pack", counted)
    return sizes


def whole(*shape):
    return torch.randint(-3, 4, shape).float().to(memory_format=torch.channels_last)


def step(kind, w, wrap=lambda step: step):
    """A step that changes one element alone."""
    w.grad = torch.zeros_like(w)
    w.grad[3, 5, 1, 1] = 1
    wrap(kind([w], lr=1, weight_decay=0, fused=True).step)()


UPDATES = {
    "in place": lambda w: w[3, 5].add_(1),
    "fused AdamW": lambda w: step(torch.optim.AdamW, w),
    "fused SGD": lambda w: step(torch.optim.SGD, w),
    "compiled step": lambda w: step(torch.optim.AdamW, w, torch.compile(backend="eager")),
    "through data": lambda w: w.data.add_(1),
    "through NumPy": lambda w: w.detach().numpy().__iadd__(1),
    "new data": lambda w: setattr(w, "data", w + 1),
    "transposed data": lambda w: setattr(w, "data", w.data.transpose(2, 3)),
}


@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize("update", UPDATES)
def test_an_update_is_noticed(update, autocast):
    x, w = whole(1, 16, 6, 6), nn.Parameter(whole(16, 16, 3, 3))
    with torch.no_grad(), torch.autocast("cpu", enabled=autocast):
        with ct.constant_weights():
            before = ct.conv2d(x, w)
            UPDATES[update](w)
            after = ct.conv2d(x, w)
        assert not torch.equal(after, before)
        torch.testing.assert_close(after, ct.conv2d(x, w))


@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize("made_in", [contextlib.nullcontext, torch.inference_mode])
def test_weights_are_packed_once(made_in, autocast, packings):
    with made_in():
        layer = ct.nn.Conv2d(16, 16, 3)
    x = whole(1, 16, 6, 6)
    with ct.constant_weights():
        for _ in range(3):
            with torch.inference_mode(), torch.autocast("cpu", enabled=autocast):
                layer(x)
            step(torch.optim.SGD, nn.Parameter(whole(8, 8, 3, 3)))  # of another model
    assert len(packings) == 1


def test_weights_that_were_made_in_inference_mode_can_be_loaded():
    with torch.inference_mode(), ct.constant_weights():
        x, w = whole(1, 16, 6, 6), whole(16, 16, 3, 3)
        ct.conv2d(x, w)
        w.copy_(whole(16, 16, 3, 3))
        assert torch.equal(ct.conv2d(x, w), F.conv2d(x, w))


def test_the_copies_for_many_image_sizes_are_bounded(packings):
    w = whole(128, 128, 3, 3)
    previous = ct.set_math("fast")
    try:
        with ct.constant_weights():
            for size in 3, 4, 6, 9, 16, 30, 58:
                ct.conv2d(whole(1, 128, size, size), w)
                kept = sum(copy.nbytes for copy in packing._copies.find((w,)).values())
                assert kept <= max(2 * w.nbytes, packings[-1])
    finally:
        ct.set_math(previous)
    assert sum(packings) > 2 * w.nbytes


def test_copies_go_with_their_weights():
    with ct.constant_weights():
        w = whole(16, 16, 3, 3)
        ct.conv2d(whole(1, 16, 6, 6), w)
        (copy,) = map(weakref.ref, packing._copies.find((w,)).values())
        del w
        assert copy() is None
