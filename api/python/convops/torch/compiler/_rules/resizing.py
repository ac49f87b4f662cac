"""The rules for operations that change an image's size."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, fx
from torch.nn import functional

from convops.torch.compiler._fx import example, static_size
from convops.torch.compiler._graph_nodes import GraphNode, graph_node
from convops.torch.compiler._translate import (
    fixed_spatial_sizes,
    fixed_value,
    refuse,
    rule,
    spellings,
)

_MODES = {
    "nearest": "nearest",
    "nearest-exact": "nearest",
    "linear": "linear",
    "bilinear": "linear",
    "trilinear": "linear",
    "bicubic": "cubic",
}


@rule(*spellings("pixel_shuffle"))
def _pixel_shuffle(result: Tensor, input: fx.Node, upscale_factor: int) -> GraphNode:
    return graph_node("depth_to_space", input, block=upscale_factor)


@rule(*spellings("pixel_unshuffle"))
def _pixel_unshuffle(result: Tensor, input: fx.Node, downscale_factor: int) -> GraphNode:
    return graph_node("space_to_depth", input, block=downscale_factor)


@rule(functional.interpolate)
def _interpolate(
    result: Tensor,
    input: fx.Node,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> GraphNode:
    if antialias or mode not in _MODES:
        refuse(f"graphs have no {'antialiased ' * antialias}{mode} upsampling")
    scales = _whole_scales(result, example(input))
    if scales and scale_factor is not None:
        factors = (
            scale_factor if isinstance(scale_factor, Sequence) else [scale_factor] * len(scales)
        )
        if list(map(fixed_value, factors)) != scales:
            scales = None  # a fractional factor, which PyTorch maps coordinates by
    if _MODES[mode] == "nearest":
        # With a fractional scale, rounding in f32 decides between two neighbours.
        if scales is None:
            refuse("its scale is not a whole number")
        return graph_node(
            "upsample", input, scale=scales, coordinates="asymmetric", rounding="floor"
        )
    if (
        scales is None
        and scale_factor is not None
        and not (recompute_scale_factor or align_corners)
    ):
        refuse("its scale is not a whole number")
    target = {"scale": scales} if scales else {"output_size": fixed_spatial_sizes(result)}
    coordinates = "align_corners" if align_corners else "half_pixel"
    return graph_node("upsample", input, mode=_MODES[mode], coordinates=coordinates, **target)


def _whole_scales(result: Tensor, input: Tensor) -> list[int] | None:
    """The factor of each spatial size, if all are whole and the same in every call."""
    scales = []
    for after, before in zip(result.shape[2:], input.shape[2:], strict=True):
        scale = static_size(after // before)
        if scale is None or static_size(after - scale * before) != 0:
            return None
        scales.append(scale)
    return scales
