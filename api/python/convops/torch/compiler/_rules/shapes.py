"""The rules for operations that only move elements."""

import operator
from collections.abc import Sequence
from typing import Any

from torch import Tensor, fx
from torch.nn import functional

from convops.torch.compiler._fx import call_name, example, static_size
from convops.torch.compiler._graph_nodes import GraphNode, graph_node
from convops.torch.compiler._translate import keywords, refuse, rule, spellings

_RESHAPES = ("view", "view_as", "reshape", "reshape_as", "flatten", "unflatten")
_TO_THE_END = 2**62  # an end of a slice that is past every size


@rule(*spellings(*_RESHAPES, "squeeze", "unsqueeze"))
def _reshape(result: Tensor, input: fx.Node, *_: Any, **__: Any) -> GraphNode:
    """Whatever the arguments, the two examples say what happens."""
    if result.dtype != example(input).dtype:
        refuse("it reads the bytes as another dtype")
    before = example(input).shape
    shape = []
    for axis, size in enumerate(result.shape):
        is_copied = axis < len(before) and static_size(size - before[axis]) == 0
        shape.append(static_size(size) or (0 if is_copied else -1))
    if shape.count(-1) > 1:
        refuse("several of its sizes vary between calls")
    return graph_node("reshape", input, shape=shape)


@rule(*spellings("expand", "expand_as", "broadcast_to"))
def _expand(result: Tensor, input: fx.Node, *_: Any, **__: Any) -> GraphNode:
    before = [1] * (result.dim() - example(input).dim()) + [*example(input).shape]
    pairs = zip(result.shape, before, strict=True)
    shape = [1 if static_size(size - old) == 0 else static_size(size) for size, old in pairs]
    if None in shape:
        refuse("its size varies between calls")
    return graph_node("expand", input, shape=shape)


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
    if call_name(source) == "unbind" and isinstance(index, int):
        axis: Any = source.args[1] if len(source.args) > 1 else keywords(source).get("dim", 0)
        return _select(result, source.all_input_nodes[0], axis, index)
    if not isinstance(example(source), Tensor):
        refuse("it picks from a tuple")
    items = list(index) if isinstance(index, tuple) else [index]
    if Ellipsis in items:
        at, named = items.index(Ellipsis), len(items) - items.count(None) - 1
        items[at : at + 1] = [slice(None)] * (example(source).dim() - named)
    if not all(item is None or type(item) in (slice, int) for item in items):
        refuse("its index is not made of slices, numbers and None")

    of_input = [item for item in items if item is not None] or [slice(None)]
    of_result = [item for item in items if not isinstance(item, int)]
    slices = [slice(i, i + 1 or None) if isinstance(i, int) else i for i in of_input]
    view = graph_node(
        "slice",
        source,
        starts=[item.start or 0 for item in slices],
        ends=[_TO_THE_END if item.stop is None else item.stop for item in slices],
        steps=[item.step or 1 for item in slices],
    )
    if dropped := [axis for axis, item in enumerate(of_input) if isinstance(item, int)]:
        view = graph_node("squeeze", view, axes=dropped)
    added = [axis for axis, item in enumerate(of_result) if item is None]
    return graph_node("unsqueeze", view, axes=added) if added else view


@rule(*spellings("select"))
def _select(result: Tensor, input: fx.Node, dim: int, index: int) -> GraphNode:
    return _index(result, input, (*[slice(None)] * (dim % example(input).dim()), index))


def _part(split: fx.Node, index: int) -> GraphNode:
    """One result of split or chunk, as a slice."""
    input = split.all_input_nodes[0]
    axis: Any = split.args[2] if len(split.args) > 2 else keywords(split).get("dim", 0)
    sizes = [part.shape[axis] for part in example(split)]
    start = static_size(sum(sizes[:index]))
    size = static_size(sizes[index])
    if start is None or size is None:
        refuse("its size varies between calls")
    return graph_node("slice", input, axes=[axis], starts=[start], ends=[start + size])
