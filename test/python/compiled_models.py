"""What the tests of torch.compile share."""

import contextlib

import torch
from torch import nn
from torch.utils._pytree import tree_map

import convops.torch as ct
from convops.torch.compiler import backend

IMAGES = torch.randn(2, 3, 12, 12, generator=torch.Generator().manual_seed(0))


def compiled(model, **options):
    return torch.compile(model, backend="convops", options=options)


def small_model():
    normed = nn.utils.parametrizations.weight_norm(nn.Conv2d(16, 16, 3))
    layers = nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.SiLU(), nn.MaxPool2d(2), normed
    return nn.Sequential(*layers).eval()


def distance(a, b):
    return float((a.double() - b).norm() / b.norm())


def agrees(ours, model):
    with torch.no_grad():
        return distance(ours(IMAGES), model(IMAGES)) < 1e-5


class AfterConv(nn.Module):
    def __init__(self, tail):
        super().__init__()
        self.conv = nn.Conv2d(3, 8, 3, padding=1)
        self.vector = nn.Parameter(torch.rand(8) + 0.5)
        self.matrix = nn.Parameter(torch.randn(5, 12))
        self.filters = nn.Parameter(torch.randn(8, 4, 3, 2) / 4)
        self.tail = tail

    def forward(self, x):
        return self.tail(self, self.conv(x))


def layout(tensor):
    """The order in memory of the axes that are longer than 1."""
    return tensor.squeeze().dim_order()


def compare(tail, sizes=((2, 10, 12),), memory_format=torch.contiguous_format, **options):
    """Runs with live weights, then frozen. Returns the names of the calls left to PyTorch."""
    left = set()

    def noting(module, inputs):
        compiled = backend(module, inputs)
        for node in module.graph.nodes:
            if node.op in ("call_function", "call_method"):
                left.add(getattr(node.target, "__name__", node.target))
        return compiled

    model = AfterConv(tail)
    compiled = torch.compile(model, backend=noting, fullgraph=True, **options)
    for scope in contextlib.nullcontext, ct.constant_weights:
        with torch.no_grad(), scope():
            for batch, height, width in sizes:
                x = torch.randn(batch, 3, height, width).to(memory_format=memory_format)
                ours, theirs = compiled(x), model(x)
                torch.testing.assert_close(ours, theirs, rtol=1e-5, atol=1e-5, equal_nan=True)
                assert tree_map(layout, ours) == tree_map(layout, theirs)
    return left - {"getitem", "convops_graph"}
