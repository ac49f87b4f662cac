"""The rules for convolution, pooling, linear layers, normalisation and upsampling."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, fx
from torch.nn import functional

from convops.torch._functional.arguments import per_dimension
from convops.torch._functional.conv import named_padding
from convops.torch.compiler._fx import example, static_size
from convops.torch.compiler._translate import (
    GraphNode,
    fixed_value,
    graph_node,
    refuse,
    rule,
    spellings,
)

_RANKS = (1, 2, 3)


def _sizes(rank: int, value: Any) -> tuple[Any, ...]:
    return (value,) * rank if isinstance(value, fx.Node) else per_dimension(value, rank, "sizes")


def _window(rank: int, input: fx.Node, **sizes: Any) -> dict[str, Any]:
    if example(input).dim() != rank + 2:
        refuse("its input has no batch")
    return {key: _sizes(rank, value) for key, value in sizes.items()}


def _output_size(result: Tensor) -> list[int | None]:
    sizes = list(map(static_size, result.shape[2:]))
    return refuse("its output size varies between calls") if None in sizes else sizes


def _conv(
    rank: int,
    result: Tensor,
    input: fx.Node,
    weight: fx.Node,
    bias: fx.Node | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> GraphNode:
    keys = _window(rank, input, stride=stride, dilation=dilation)
    if isinstance(padding, str):
        pad, pad_end = named_padding(padding, example(weight), keys["stride"], keys["dilation"])
    else:
        pad = pad_end = _sizes(rank, padding)
    return graph_node("conv", input, weight, bias, groups=groups, pad=pad, pad_end=pad_end, **keys)


def _conv_transpose(
    rank: int,
    result: Tensor,
    input: fx.Node,
    weight: fx.Node,
    bias: fx.Node | None = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: int = 1,
    dilation: Any = 1,
) -> GraphNode:
    keys = _window(
        rank, input, stride=stride, pad=padding, output_padding=output_padding, dilation=dilation
    )
    return graph_node("conv_transpose", input, weight, bias, groups=groups, **keys)


def _max_pool(
    rank: int,
    result: Tensor,
    input: fx.Node,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> GraphNode:
    if return_indices:
        refuse("it returns indices")
    stride = stride or kernel_size
    keys = _window(rank, input, kernel=kernel_size, stride=stride, pad=padding, dilation=dilation)
    return graph_node("max_pool", input, ceil_mode=bool(ceil_mode), **keys)


def _avg_pool(
    rank: int,
    result: Tensor,
    input: fx.Node,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> GraphNode:
    keys = _window(rank, input, kernel=kernel_size, stride=stride or kernel_size, pad=padding)
    keys.update(ceil_mode=bool(ceil_mode), count_include_pad=bool(count_include_pad))
    return graph_node("avg_pool", input, divisor=divisor_override, **keys)


def _adaptive_pool(
    op: str,
    rank: int,
    result: Tensor,
    input: fx.Node,
    output_size: Any,
    return_indices: bool = False,
) -> GraphNode:
    if return_indices:
        refuse("it returns indices")
    return graph_node(op, input, **_window(rank, input, output_size=_output_size(result)))


_WINDOW_RULES: dict[str, Callable[..., GraphNode]] = {
    "conv": _conv,
    "conv_transpose": _conv_transpose,
    "max_pool": _max_pool,
    "avg_pool": _avg_pool,
    "adaptive_max_pool": functools.partial(_adaptive_pool, "adaptive_max_pool"),
    "adaptive_avg_pool": functools.partial(_adaptive_pool, "adaptive_avg_pool"),
}
for _name, _rule in _WINDOW_RULES.items():
    for _rank in _RANKS:
        rule(getattr(functional, f"{_name}{_rank}d"))(functools.partial(_rule, _rank))


@rule(torch.ops.convops.conv.default)
def _converted_conv(result: Tensor, *arguments: Any) -> GraphNode:
    input, weight, bias, stride, pad, pad_end, dilation, extra, groups, transposed = arguments
    keys = {
        "stride": stride,
        "pad": pad,
        "pad_end": pad_end,
        "dilation": dilation,
        "groups": groups,
    }
    if transposed:
        return graph_node("conv_transpose", input, weight, bias, output_padding=extra, **keys)
    return graph_node("conv", input, weight, bias, **keys)


@rule(torch.ops.convops.pool.default)
def _converted_pool(result: Tensor, input: fx.Node, op: str, *window: Any) -> GraphNode:
    size, stride, pad, dilation, ceil_mode, *averaging = window
    rank = len(size)
    if op == "max_pool":
        return _max_pool(rank, result, input, size, stride, pad, dilation, ceil_mode)
    if op == "avg_pool":
        return _avg_pool(rank, result, input, size, stride, pad, ceil_mode, *averaging)
    return _adaptive_pool(op, rank, result, input, size)


@rule(functional.linear)
def _linear(result: Tensor, input: fx.Node, weight: fx.Node, bias: Any = None) -> GraphNode:
    return graph_node("linear", input, weight, bias)


@rule(*spellings("matmul", "mm"))
def _matmul(result: Tensor, input: fx.Node, other: fx.Node) -> GraphNode:
    return graph_node("matmul", input, other)


@rule(*spellings("mean"))
def _mean(result: Tensor, input: fx.Node, dim: Any, keepdim: bool = False) -> GraphNode:
    axes = [dim] if isinstance(dim, int) else list(dim)
    return graph_node("mean", input, axes=axes, keep_dims=bool(keepdim))


@rule(functional.batch_norm)
def _batch_norm(
    result: Tensor,
    input: fx.Node,
    running_mean: fx.Node | None,
    running_var: fx.Node | None,
    weight: fx.Node | None = None,
    bias: fx.Node | None = None,
    training: bool = False,
    momentum: Any = None,
    eps: Any = 1e-5,
) -> GraphNode:
    if training:
        refuse("it uses the statistics of the batch")
    return graph_node("batch_norm", input, weight, bias, running_mean, running_var, epsilon=eps)


@rule(functional.layer_norm)
def _layer_norm(
    result: Tensor,
    input: fx.Node,
    normalized_shape: Any,
    weight: fx.Node | None = None,
    bias: fx.Node | None = None,
    eps: Any = 1e-5,
) -> GraphNode:
    if len(normalized_shape) != 1:
        refuse("it normalises several axes")
    return graph_node("layer_norm", input, weight, bias, epsilon=eps)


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
    if antialias or mode not in ("nearest", "nearest-exact", "linear", "bilinear"):
        refuse(f"graphs have no {'antialiased ' * antialias}{mode} upsampling")
    scales = _whole_scales(result, example(input))
    if scales and scale_factor is not None:
        factors = (
            scale_factor if isinstance(scale_factor, Sequence) else [scale_factor] * len(scales)
        )
        if list(map(fixed_value, factors)) != scales:
            scales = None  # a fractional factor, which PyTorch maps coordinates by
    if "nearest" in mode:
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
    target = {"scale": scales} if scales else {"output_size": _output_size(result)}
    coordinates = "align_corners" if align_corners else "half_pixel"
    return graph_node("upsample", input, mode="linear", coordinates=coordinates, **target)


def _whole_scales(result: Tensor, input: Tensor) -> list[int] | None:
    """The factor of each spatial size, if all are whole and the same in every call."""
    scales = []
    for after, before in zip(result.shape[2:], input.shape[2:], strict=True):
        scale = static_size(after // before)
        if scale is None or static_size(after - scale * before) != 0:
            return None
        scales.append(scale)
    return scales
