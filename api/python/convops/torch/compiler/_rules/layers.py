"""The rules for convolution, pooling, matrix products and attention."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, fx
from torch.nn import functional

from convops.torch._functional.arguments import per_dimension
from convops.torch._functional.conv import named_padding
from convops.torch._functional.deform_conv import from_torchvision_operator, is_torchvision_operator
from convops.torch.compiler._fx import example, static_shape, static_size
from convops.torch.compiler._graph_nodes import GraphNode, graph_node
from convops.torch.compiler._translate import (
    fixed_spatial_sizes,
    fixed_value,
    refuse,
    rule,
    spellings,
)

_RANKS = (1, 2, 3)
# A graph may hold all of an attention's scores at once, which PyTorch's kernel never does.
_MAX_SCORE_BYTES = 64 << 20


def _sizes(rank: int, value: Any) -> tuple[Any, ...]:
    return (value,) * rank if isinstance(value, fx.Node) else per_dimension(value, rank, "sizes")


def _window(rank: int, input: fx.Node, **sizes: Any) -> dict[str, Any]:
    if example(input).dim() != rank + 2:
        refuse("its input has no batch")
    return {key: _sizes(rank, value) for key, value in sizes.items()}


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
    return graph_node(op, input, **_window(rank, input, output_size=fixed_spatial_sizes(result)))


def _lp_pool(
    rank: int,
    result: Tensor,
    input: fx.Node,
    norm_type: Any,
    kernel_size: Any,
    stride: Any = None,
    ceil_mode: bool = False,
) -> GraphNode:
    if not math.isfinite(power := fixed_value(norm_type)):
        refuse("its norm_type is not finite")
    keys = _window(rank, input, kernel=kernel_size, stride=stride or kernel_size)
    return graph_node("lp_pool", input, power=power, ceil_mode=bool(ceil_mode), **keys)


_WINDOW_RULES: dict[str, Callable[..., GraphNode]] = {
    "conv": _conv,
    "conv_transpose": _conv_transpose,
    "max_pool": _max_pool,
    "avg_pool": _avg_pool,
    "lp_pool": _lp_pool,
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


@rule(torch.ops.convops.lp_pool.default)
def _converted_lp_pool(
    result: Tensor, input: fx.Node, power: Any, kernel: Any, *window: Any
) -> GraphNode:
    return _lp_pool(len(kernel), result, input, power, kernel, *window)


@rule(torch.ops.convops.deform_conv.default)
def _deform_conv(result: Tensor, *arguments: Any) -> GraphNode:
    input, offset, mask, weight, bias, stride, pad, dilation, groups = arguments
    sizes = [static_shape(offset)[1], *static_shape(weight)[2:]]
    if None in sizes:
        refuse("its kernel's size varies between calls")
    keys = {"stride": stride, "pad": pad, "dilation": dilation, "groups": groups}
    keys["offset_groups"] = sizes[0] // (2 * math.prod(sizes[1:]))
    return graph_node("deform_conv", input, weight, offset, bias, mask, **keys)


@rule(is_torchvision_operator)
def _torchvision_deform_conv(result: Tensor, *arguments: Any) -> GraphNode:
    input, offset, weight, bias, *window, mask = from_torchvision_operator(*arguments)
    if any(example(tensor).dtype != result.dtype for tensor in (input, offset, weight)):
        refuse("autocast runs it in float32")
    *_, groups, _offset_groups, _has_mask = arguments
    return _deform_conv(result, input, offset, mask, weight, bias, *window, groups)


@rule(functional.linear)
def _linear(result: Tensor, input: fx.Node, weight: fx.Node, bias: Any = None) -> GraphNode:
    return graph_node("linear", input, weight, bias)


@rule(*spellings("matmul", "mm", "bmm"))
def _matmul(result: Tensor, input: fx.Node, other: fx.Node) -> GraphNode:
    return graph_node("matmul", input, other)


@rule(functional.scaled_dot_product_attention)
def _attention(
    result: Tensor,
    query: fx.Node,
    key: fx.Node,
    value: fx.Node,
    attn_mask: fx.Node | None = None,
    dropout_p: Any = 0.0,
    is_causal: bool = False,
    scale: Any = None,
    enable_gqa: bool = False,
) -> GraphNode:
    if attn_mask is not None or is_causal or fixed_value(dropout_p) != 0 or enable_gqa:
        refuse("it has a mask, dropout or grouped queries")
    if result.dtype != torch.float32:
        refuse("PyTorch keeps its scores in float32")
    *_, key_count, depth = static_shape(key)
    sizes: list[Any] = [*map(static_size, result.shape[:-1]), key_count]
    if None in sizes or depth is None:
        refuse("its size varies between calls")
    if math.prod(sizes) * result.element_size() > _MAX_SCORE_BYTES:
        refuse("its scores would take too much memory")
    scaled = graph_node("multiply", query, depth**-0.5 if scale is None else fixed_value(scale))
    *batch, row, column = range(example(key).dim())
    scores = graph_node("matmul", scaled, graph_node("transpose", key, axes=[*batch, column, row]))
    return graph_node("matmul", graph_node("softmax", scores), value)
