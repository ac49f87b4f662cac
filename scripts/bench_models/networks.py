"""The networks in PyTorch, with seeded random weights, and their export to ONNX."""

import itertools
import warnings
from pathlib import Path

import torch
import torchvision
from torch import Tensor, nn

UNET_WIDTHS = (32, 64, 128, 256, 512)
ONNX_OPSET = 20


def _double_conv(in_channels: int, out_channels: int) -> nn.Module:
    layers: list[nn.Module] = []
    for channels in (in_channels, out_channels):
        conv = nn.Conv2d(channels, out_channels, 3, padding=1, bias=False)
        layers += [conv, nn.BatchNorm2d(out_channels), nn.ReLU()]
    return nn.Sequential(*layers)


class UNet(nn.Module):
    """Four levels, with transposed convolutions on the way up and two classes."""

    def __init__(self) -> None:
        super().__init__()
        levels = list(itertools.pairwise(UNET_WIDTHS))
        self.stem = _double_conv(3, UNET_WIDTHS[0])
        self.downs = nn.ModuleList(_double_conv(narrow, wide) for narrow, wide in levels)
        levels.reverse()
        self.ups = nn.ModuleList(nn.ConvTranspose2d(wide, narrow, 2, 2) for narrow, wide in levels)
        self.merges = nn.ModuleList(_double_conv(wide, narrow) for narrow, wide in levels)
        self.head = nn.Conv2d(UNET_WIDTHS[0], 2, 1)

    def forward(self, images: Tensor) -> Tensor:
        x = self.stem(images)
        skips = []
        for down in self.downs:
            skips.append(x)
            x = down(nn.functional.max_pool2d(x, 2))
        for up, merge in zip(self.ups, self.merges, strict=True):
            x = merge(torch.cat([skips.pop(), up(x)], dim=1))
        logits: Tensor = self.head(x)
        return logits


def make_network(name: str, image_size: int) -> nn.Module:
    """Every layer matters to the result, and activations keep an ordinary size."""
    torch.manual_seed(0)
    network: nn.Module = UNet() if name == "unet" else torchvision.models.get_model(name)
    for parameter_name, parameter in network.named_parameters():
        # Parameters that start at zero would hide a layer, as would ConvNeXt's scales of 1e-6.
        if parameter_name.endswith("bias") or not parameter.any():
            nn.init.normal_(parameter, std=0.02)
        elif parameter_name.endswith("layer_scale"):
            nn.init.uniform_(parameter, 0.1, 0.5)
    torch.optim.swa_utils.update_bn([torch.randn(2, 3, image_size, image_size)], network)
    return network.eval()


def export(network: nn.Module, shape: tuple[int, ...], path: Path) -> None:
    partial = path.with_suffix(".partial")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network,
            (torch.zeros(shape),),
            partial,
            input_names=["images"],
            opset_version=ONNX_OPSET,
            dynamo=False,
        )
    partial.rename(path)
