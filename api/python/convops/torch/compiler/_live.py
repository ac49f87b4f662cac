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
        self._nodes[-1]["outputs"] = [self._name]
        return self._nodes


def _batch_norm(parts: _Parts, node: Node, shape: Sequence[Any]) -> None:
    """Subtracting the mean first keeps the error small where the factor is rounded to 16 bits."""
    x, scale, bias, mean, variance = node["inputs"]

    def along_channels(vector: str) -> str:
        return parts.add("reshape", vector, shape=[-1] + [1] * (len(shape) - 2))

    deviation = parts.add("sqrt", parts.add("add", variance, node["epsilon"]))
    factor = along_channels(parts.add("divide", scale or 1, deviation))
    result = parts.add("multiply", parts.add("subtract", x, along_channels(mean)), factor)
    if bias:
        parts.add("add", result, along_channels(bias))


def _layer_norm(parts: _Parts, node: Node, shape: Sequence[Any]) -> None:
    x, scale, bias = node["inputs"]
    result = parts.add("layer_norm", x, epsilon=node["epsilon"])
    if scale:
        result = parts.add("multiply", result, scale)
    if bias:
        parts.add("add", result, bias)


def _linear_of_few_rows(parts: _Parts, x: str, weights: str, shape: Sequence[int]) -> str:
    """The rows of x are the filters, and those of the weights the pixels, which need no packing."""
    filters = parts.add("reshape", x, shape=[math.prod(shape[:-1]), -1, 1])
    pixels = parts.add("transpose", parts.add("unsqueeze", weights, axes=[0]), axes=[0, 2, 1])
    return parts.add("reshape", parts.add("conv", pixels, filters), shape=shape)


def _linear(parts: _Parts, node: Node, shape: Sequence[Any]) -> None:
    """A 1x1 convolution whose channels are the last axis."""
    x, weights, *bias = node["inputs"]
    if node["op"] == "matmul":
        weights = parts.add("transpose", weights)
    sizes: list[Any] = list(map(static_size, shape))
    if None not in sizes and math.prod(sizes[:-1]) <= _FEW_ROWS:
        product = _linear_of_few_rows(parts, x, weights, sizes)
        if any(bias):
            parts.add("add", product, *bias)
        return
    rank = len(shape)
    added_axes = list(range(_LEAST_CONV_RANK - rank))
    if added_axes:
        x, rank = parts.add("unsqueeze", x, axes=added_axes), _LEAST_CONV_RANK
    filters = parts.add("unsqueeze", weights, axes=list(range(2, rank)))
    channels_second = parts.add("transpose", x, axes=[0, rank - 1, *range(1, rank - 1)])
    product = parts.add("conv", channels_second, filters, *bias)
    result = parts.add("transpose", product, axes=[0, *range(2, rank), 1])
    if added_axes:
        parts.add("squeeze", result, axes=added_axes)


_SPELLINGS: dict[str, Callable[[_Parts, Node, Sequence[Any]], None]] = {
    "batch_norm": _batch_norm,
    "layer_norm": _layer_norm,
    "linear": _linear,
    "matmul": _linear,
}


def with_live_constants(
    description: Mapping[str, Any], constants: Sequence[fx.Node], calls: Iterable[fx.Node]
) -> dict[str, Any]:
    """The constants follow the other inputs. `calls` are those that the nodes came from."""
    results = {call.name: example(call) for call in calls}
    nodes: list[Node] = []
    for node in description["nodes"]:
        if spell := _SPELLINGS.get(node["op"]):
            parts = _Parts(node)
            spell(parts, node, results[node["outputs"][0]].shape)
            nodes += parts.finish()
        else:
            nodes.append(node)
    inputs = [*description["inputs"], *map(input_entry, constants)]
    return {**description, "inputs": inputs, "nodes": nodes}
