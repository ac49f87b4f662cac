"""A graph's description with its constants as inputs, so that each run reads them afresh.

The library's batch_norm, layer_norm, linear and matmul take only constants. They are spelled here
with nodes that take any tensor.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from torch import fx

from convops.torch.compiler._fx import example, static_size
from convops.torch.compiler._stretch import input_entry

Node = Mapping[str, Any]
Sizes = Sequence[Any]  # of a result; None for one that varies between calls

_LEAST_CONV_RANK = 3
_FEW_ROWS = 16  # of a product, for which packing the weights takes as long as multiplying


class _Parts:
    """The nodes that stand for one. The last has its output."""

    def __init__(self, whole: Node) -> None:
        self._name: str = whole["outputs"][0]
        self._nodes: list[dict[str, Any]] = []

    def add(self, op: str, *inputs: Any, **keys: Any) -> str:
        output = f"{self._name}:{len(self._nodes)}"
        node = {"op": op, "name": self._name, "inputs": inputs, "outputs": [output], **keys}
        self._nodes.append(node)
        return output

    def finish(self) -> list[dict[str, Any]]:
        if self._nodes:
            self._nodes[-1]["outputs"] = [self._name]
        return self._nodes


def _batch_norm(parts: _Parts, node: Node, sizes: Sizes) -> None:
    """Subtracting the mean first keeps the error small where the factor is rounded to 16 bits."""
    x, scale, bias, mean, variance = node["inputs"]

    def along_channels(vector: str) -> str:
        return parts.add("reshape", vector, shape=[-1] + [1] * (len(sizes) - 2))

    deviation = parts.add("sqrt", parts.add("add", variance, node["epsilon"]))
    factor = along_channels(parts.add("divide", scale or 1, deviation))
    result = parts.add("multiply", parts.add("subtract", x, along_channels(mean)), factor)
    if bias:
        parts.add("add", result, along_channels(bias))


def _layer_norm(parts: _Parts, node: Node, sizes: Sizes) -> None:
    x, scale, bias = node["inputs"]
    result = parts.add("layer_norm", x, epsilon=node["epsilon"])
    if scale:
        result = parts.add("multiply", result, scale)
    if bias:
        parts.add("add", result, bias)


def _has_few_rows(sizes: Sizes, row_axes: slice) -> bool:
    return None not in sizes and math.prod(sizes[row_axes]) <= _FEW_ROWS


def _product_of_few_rows(parts: _Parts, inputs: Sequence[str], rows: int, sizes: Sizes) -> None:
    """The rows of x are the filters, and those of the weights the pixels, which need no packing."""
    x, weights, *bias = inputs
    filters = parts.add("reshape", x, shape=[rows, -1, 1])
    matrix = parts.add("reshape", weights, shape=[1, math.prod(sizes) // rows, -1])
    product = parts.add("conv", parts.add("transpose", matrix, axes=[0, 2, 1]), filters)
    parts.add("reshape", parts.add("add", product, *bias) if any(bias) else product, shape=sizes)


def _linear(parts: _Parts, node: Node, sizes: Sizes) -> None:
    """A 1x1 convolution whose channels are the last axis."""
    x, weights, *bias = node["inputs"]
    if node["op"] == "matmul":
        weights = parts.add("transpose", weights)
    if _has_few_rows(sizes, slice(-1)):
        return _product_of_few_rows(parts, [x, weights, *bias], math.prod(sizes[:-1]), sizes)
    rank = len(sizes)
    added_axes = list(range(_LEAST_CONV_RANK - rank))
    if added_axes:
        x, rank = parts.add("unsqueeze", x, axes=added_axes), _LEAST_CONV_RANK
    filters = parts.add("unsqueeze", weights, axes=list(range(2, rank)))
    channels_second = parts.add("transpose", x, axes=[0, rank - 1, *range(1, rank - 1)])
    product = parts.add("conv", channels_second, filters, *bias)
    result = parts.add("transpose", product, axes=[0, *range(2, rank), 1])
    if added_axes:
        parts.add("squeeze", result, axes=added_axes)


def _is_on_one_pixel(node: Node, sizes_of: Callable[[str], Sizes]) -> bool:
    """Whether the node is a convolution that is a plain product, as in squeeze-and-excitation."""
    if node["op"] != "conv" or node["groups"] != 1 or any(node["pad"] + node["pad_end"]):
        return False
    return set(sizes_of(node["inputs"][0])[2:]) == {1}


_SPELLINGS: dict[str, Callable[[_Parts, Node, Sizes], None]] = {
    "batch_norm": _batch_norm,
    "layer_norm": _layer_norm,
    "linear": _linear,
    "matmul": _linear,
}


def with_live_constants(
    description: Mapping[str, Any], constants: Sequence[fx.Node], calls: Iterable[fx.Node]
) -> dict[str, Any]:
    """The constants follow the other inputs. `calls` are those that the nodes came from."""
    tensors = {node.name: example(node) for call in calls for node in [call, *call.all_input_nodes]}

    def sizes_of(name: str) -> Sizes:
        return list(map(static_size, tensors[name].shape))

    nodes: list[Node] = []
    for node in description["nodes"]:
        parts, sizes = _Parts(node), sizes_of(node["outputs"][0])
        if spell := _SPELLINGS.get(node["op"]):
            spell(parts, node, sizes)
        elif _is_on_one_pixel(node, sizes_of) and _has_few_rows(sizes, slice(1)):
            _product_of_few_rows(parts, node["inputs"], sizes[0], sizes)
        nodes += parts.finish() or [node]
    inputs = [*description["inputs"], *map(input_entry, constants)]
    return {**description, "inputs": inputs, "nodes": nodes}
