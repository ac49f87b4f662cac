"""The rules for operations along axes: reductions, softmax and normalisation."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, fx
from torch.nn import functional

from convops.torch.compiler._fx import example
from convops.torch.compiler._graph_nodes import GraphNode, graph_node
from convops.torch.compiler._translate import fixed_value, refuse, rule, spellings

_REDUCTIONS = {"sum": "sum", "mean": "mean", "amax": "max", "amin": "min"}


def _over(input: fx.Node, dim: Any, keepdim: bool) -> dict[str, Any]:
    """A reduction's keys. For PyTorch, no axes are all of them."""
    axes = dim if dim is None or isinstance(dim, Sequence) else [dim]
    return {"axes": list(axes or range(example(input).dim())), "keep_dims": bool(keepdim)}


def _last_axes(normalized_shape: Sequence[Any]) -> list[int]:
    return list(range(-len(normalized_shape), 0))


def _reduction(
    op: str,
    result: Tensor,
    input: fx.Node,
    dim: Any = None,
    keepdim: bool = False,
    dtype: torch.dtype | None = None,
) -> GraphNode:
    return graph_node(op, input, **_over(input, dim, keepdim))


def _extreme(op: str, result: Tensor, input: fx.Node, other: Any = None) -> GraphNode:
    """Of all elements, or of two tensors. Along an axis it gives a tuple, which has no rule."""
    if other is None:
        return _reduction(op, result, input)
    return graph_node(f"{op}imum", input, other)


def _softmax(
    op: str,
    result: Tensor,
    input: fx.Node,
    dim: int | None = None,
    _stacklevel: Any = None,
    dtype: torch.dtype | None = None,
) -> GraphNode:
    return refuse("it names no axis") if dim is None else graph_node(op, input, axis=dim)


for _name, _op in _REDUCTIONS.items():
    rule(*spellings(_name))(functools.partial(_reduction, _op))
for _op in ("max", "min"):
    rule(*spellings(_op))(functools.partial(_extreme, _op))
for _op in ("softmax", "log_softmax"):
    rule(getattr(torch.special, _op), *spellings(_op))(functools.partial(_softmax, _op))


@rule(torch.linalg.vector_norm)
def _vector_norm(
    result: Tensor,
    x: fx.Node,
    ord: Any = 2,
    dim: Any = None,
    keepdim: bool = False,
    dtype: torch.dtype | None = None,
) -> GraphNode:
    order, keys = fixed_value(ord), _over(x, dim, keepdim)
    if order in (1, 2):
        return graph_node(f"l{order:.0f}_norm", x, **keys)
    magnitudes = graph_node("abs", x)
    if math.isinf(order):
        return graph_node("max" if order > 0 else "min", magnitudes, **keys)
    if order == 0 or result.dtype != torch.float32:  # the powers could overflow 16 bits
        refuse(f"graphs have no norm of order {order} in {result.dtype}")
    total = graph_node("sum", graph_node("power", magnitudes, order), **keys)
    return graph_node("power", total, 1 / order)


@rule(*spellings("norm"))
def _norm(
    result: Tensor,
    input: fx.Node,
    p: Any = "fro",
    dim: Any = None,
    keepdim: bool = False,
    dtype: torch.dtype | None = None,
) -> GraphNode:
    if p == "nuc":
        refuse("it is a norm of matrices")
    return _vector_norm(result, input, 2 if p in ("fro", None) else p, dim, keepdim)


@rule(torch.linalg.norm)
def _linalg_norm(
    result: Tensor,
    input: fx.Node,
    ord: Any = None,
    dim: Any = None,
    keepdim: bool = False,
    dtype: torch.dtype | None = None,
) -> GraphNode:
    if ord not in ("fro", None) and len(_over(input, dim, keepdim)["axes"]) > 1:
        refuse("it is a norm of matrices")
    return _norm(result, input, ord, dim, keepdim)


@rule(functional.normalize)
def _normalize(
    result: Tensor, input: fx.Node, p: Any = 2, dim: Any = 1, eps: Any = 1e-12
) -> GraphNode:
    norm = _vector_norm(result, input, p, dim, keepdim=True)
    return graph_node("divide", input, graph_node("clamp", norm, min=eps))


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


@rule(functional.instance_norm)
def _instance_norm(
    result: Tensor,
    input: fx.Node,
    running_mean: fx.Node | None = None,
    running_var: fx.Node | None = None,
    weight: fx.Node | None = None,
    bias: fx.Node | None = None,
    use_input_stats: bool = True,
    momentum: Any = None,
    eps: Any = 1e-5,
) -> GraphNode:
    if not use_input_stats:
        return _batch_norm(result, input, running_mean, running_var, weight, bias, eps=eps)
    if running_mean is not None or running_var is not None:
        refuse("it updates its running statistics")
    return graph_node("instance_norm", input, weight, bias, epsilon=eps)


@rule(*spellings("group_norm"))
def _group_norm(
    result: Tensor,
    input: fx.Node,
    num_groups: int,
    weight: fx.Node | None = None,
    bias: fx.Node | None = None,
    eps: Any = 1e-5,
    cudnn_enabled: bool = True,
) -> GraphNode:
    return graph_node("group_norm", input, weight, bias, groups=num_groups, epsilon=eps)


@rule(*spellings("layer_norm"))
def _layer_norm(
    result: Tensor,
    input: fx.Node,
    normalized_shape: Any,
    weight: fx.Node | None = None,
    bias: fx.Node | None = None,
    eps: Any = 1e-5,
    cudnn_enable: bool = True,
) -> GraphNode:
    axes = _last_axes(normalized_shape)
    return graph_node("layer_norm", input, weight, bias, axes=axes, epsilon=eps)


@rule(*spellings("rms_norm"))
def _rms_norm(
    result: Tensor,
    input: fx.Node,
    normalized_shape: Any,
    weight: fx.Node | None = None,
    eps: Any = None,
) -> GraphNode:
    if eps is None and result.dtype != torch.float32:
        refuse("its epsilon depends on PyTorch's version")
    epsilon = torch.finfo(torch.float32).eps if eps is None else eps
    return graph_node("rms_norm", input, weight, axes=_last_axes(normalized_shape), epsilon=epsilon)
