"""The rules for elementwise operations, and for those that only move elements."""

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, fx
from torch.nn import functional

from convops.torch.compiler._fx import call_name, example, static_size
from convops.torch.compiler._translate import GraphNode, graph_node, refuse, rule, spellings

_ARITHMETIC = {
    "add": ("add", "iadd"),
    "subtract": ("sub", "subtract", "isub"),
    "multiply": ("mul", "multiply", "imul"),
    "divide": ("div", "divide", "true_divide", "truediv", "itruediv"),
}
_UNARY = ("relu", "silu", "hardswish", "hardsigmoid", "sigmoid", "tanh", "erf", "sqrt", "mish")
_DROPOUTS = ("dropout", "dropout1d", "dropout2d", "dropout3d")
_RESHAPES = ("view", "view_as", "reshape", "reshape_as", "flatten", "unflatten")
_TO_THE_END = 2**62  # an end of a slice that is past every size


def _arithmetic(op: str, result: Tensor, input: Any, other: Any) -> GraphNode:
    return graph_node(op, input, other)


def _unary(op: str, result: Tensor, input: fx.Node, inplace: bool = False) -> GraphNode:
    return graph_node(op, input)


for _op, _names in _ARITHMETIC.items():
    rule(*spellings(*_names))(functools.partial(_arithmetic, _op))
for _op in _UNARY:
    rule(*spellings(_op))(functools.partial(_unary, _op))


@rule(*spellings("neg"))
def _negate(result: Tensor, input: fx.Node) -> GraphNode:
    return graph_node("multiply", input, -1)


@rule(functional.gelu)
def _gelu(result: Tensor, input: fx.Node, approximate: str = "none") -> GraphNode:
    return graph_node("gelu_tanh" if approximate == "tanh" else "gelu", input)


@rule(*spellings("leaky_relu"))
def _leaky_relu(
    result: Tensor, input: fx.Node, negative_slope: Any = 0.01, inplace: bool = False
) -> GraphNode:
    return graph_node("leaky_relu", input, slope=negative_slope)


@rule(*spellings("elu"))
def _elu(result: Tensor, input: fx.Node, alpha: Any = 1.0, inplace: bool = False) -> GraphNode:
    return graph_node("elu", input, slope=alpha)


@rule(*spellings("prelu"))
def _prelu(result: Tensor, input: fx.Node, weight: fx.Node) -> GraphNode:
    return graph_node("prelu", input, weight, axis=1)


@rule(*spellings("clamp", "clip"))
def _clamp(result: Tensor, input: fx.Node, min: Any = None, max: Any = None) -> GraphNode:
    lowest, highest = (None if min == -math.inf else min), (None if max == math.inf else max)
    return graph_node("clamp", input, min=lowest, max=highest)


@rule(*spellings("hardtanh"))
def _hardtanh(
    result: Tensor, input: fx.Node, min_val: Any = -1, max_val: Any = 1, inplace: bool = False
) -> GraphNode:
    return _clamp(result, input, min_val, max_val)


@rule(functional.relu6)
def _relu6(result: Tensor, input: fx.Node, inplace: bool = False) -> GraphNode:
    return _clamp(result, input, 0, 6)


@rule(*(getattr(functional, name) for name in _DROPOUTS))
def _dropout(
    result: Tensor, input: fx.Node, p: Any = 0.5, training: bool = True, inplace: bool = False
) -> GraphNode:
    return refuse("it is random") if training and p != 0 else graph_node("identity", input)


@rule("contiguous", "clone", torch.clone, "detach", "to", "float", "type_as")
def _same_values(result: Tensor, input: fx.Node, *_: Any, **__: Any) -> GraphNode:
    """A change of dtype or device is refused where the operands are checked."""
    return graph_node("identity", input)


@rule(*spellings(*_RESHAPES, "squeeze", "unsqueeze"))
def _reshape(result: Tensor, input: fx.Node, *_: Any, **__: Any) -> GraphNode:
    """Whatever the arguments, the two examples say what happens."""
    before = example(input).shape
    shape = []
    for axis, size in enumerate(result.shape):
        is_copied = axis < len(before) and static_size(size - before[axis]) == 0
        shape.append(static_size(size) or (0 if is_copied else -1))
    if shape.count(-1) > 1:
        refuse("several of its sizes vary between calls")
    return graph_node("reshape", input, shape=shape)


@rule(*spellings("permute"))
def _permute(result: Tensor, input: fx.Node, *axes: Any, dims: Any = None) -> GraphNode:
    order = dims or (axes[0] if len(axes) == 1 and isinstance(axes[0], Sequence) else axes)
    return graph_node("transpose", input, axes=order)


@rule(*spellings("transpose"))
def _transpose(result: Tensor, input: fx.Node, dim0: int, dim1: int) -> GraphNode:
    axes = list(range(result.dim()))
    if axes:
        axes[dim0], axes[dim1] = axes[dim1], axes[dim0]
    return graph_node("transpose", input, axes=axes)


@rule(*spellings("cat", "concat"))
def _concat(result: Tensor, tensors: Any, dim: int = 0) -> GraphNode:
    return graph_node("concat", *tensors, axis=dim)


@rule(functional.pad)
def _pad(
    result: Tensor, input: fx.Node, pad: Any, mode: str = "constant", value: Any = None
) -> GraphNode:
    if mode != "constant" and min(pad) < 0:
        refuse(f"graphs cannot crop with {mode} padding")
    sides = [*pad, *[0] * (2 * result.dim() - len(pad))]  # from the last axis
    return graph_node("pad", input, pad=sides[-2::-2], pad_end=sides[::-2], mode=mode, value=value)


@rule(operator.getitem)
def _index(result: Tensor, source: fx.Node, index: Any) -> GraphNode:
    if call_name(source) in ("split", "chunk") and isinstance(index, int):
        return _part(source, index)
    if not isinstance(example(source), Tensor):
        refuse("it picks from a tuple")
    items = list(index) if isinstance(index, tuple) else [index]
    if Ellipsis in items:
        at = items.index(Ellipsis)
        items[at : at + 1] = [slice(None)] * (example(source).dim() - len(items) + 1)
    if not all(isinstance(item, slice) for item in items):
        refuse("its index is not made of slices")
    return graph_node(
        "slice",
        source,
        starts=[item.start or 0 for item in items],
        ends=[_TO_THE_END if item.stop is None else item.stop for item in items],
        steps=[item.step or 1 for item in items],
    )


def _part(split: fx.Node, index: int) -> GraphNode:
    """One result of split or chunk, as a slice."""
    input = split.all_input_nodes[0]
    axis: Any = split.args[2] if len(split.args) > 2 else split.kwargs.get("dim", 0)
    sizes = [part.shape[axis] for part in example(split)]
    start = static_size(sum(sizes[:index]))
    size = static_size(sizes[index])
    if start is None or size is None:
        refuse("its size varies between calls")
    return graph_node("slice", input, axes=[axis], starts=[start], ends=[start + size])
