"""What the tests of torch.compile on models share."""

import torch
from torch import nn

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
