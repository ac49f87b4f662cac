"""Spellings for a graph whose weights are inputs, so that each run reads them afresh.

The library's batch_norm and linear take only constants, and its matmul fuses a bias and an
activation only with them. They are spelled here with nodes that take any tensor.
"""

import math
from collections.abc import Sequence, Set
from typing import Any

from torch import fx

from convops.torch.compiler._fx import example, static_shape
from convops.torch.compiler._graph_nodes import GraphNode, graph_node

Sizes = Sequence[Any]  # of a result; None for one that varies between calls

_LEAST_CONV_RANK = 3
_MOST_CONV_RANK = 5
_FEW_ROWS = 16  # of a product, for which packing the weights takes as long as multiplying


def _batch_norm(node: GraphNode, sizes: Sizes) -> GraphNode:
    """Subtracting the mean first keeps the error small where the factor is rounded to 16 bits."""
    x, scale, bias, mean, variance = node.inputs

    def along_channels(vector: Any) -> GraphNode:
        return graph_node("reshape", vector, shape=[-1] + [1] * (len(sizes) - 2))

    deviation = graph_node("sqrt", graph_node("add", variance, node.keys["epsilon"]))
    factor = along_channels(graph_node("divide", scale or 1, deviation))
    result = graph_node("multiply", graph_node("subtract", x, along_channels(mean)), factor)
    return graph_node("add", result, along_channels(bias)) if bias else result


def _has_few_rows(sizes: Sizes, row_axes: slice) -> bool:
    return None not in sizes and math.prod(sizes[row_axes]) <= _FEW_ROWS


def _product_of_few_rows(x: Any, weights: Any, bias: Any, rows: int, sizes: Sizes) -> GraphNode:
    """The rows of x are the filters, and those of the weights the pixels, which need no packing."""
    filters = graph_node("reshape", x, shape=[rows, -1, 1])
    matrix = graph_node("reshape", weights, shape=[1, math.prod(sizes) // rows, -1])
    product = graph_node("conv", graph_node("transpose", matrix, axes=[0, 2, 1]), filters)
    return graph_node("reshape", graph_node("add", product, bias) if bias else product, shape=sizes)


def _linear(x: Any, weights: Any, bias: Any, sizes: Sizes) -> GraphNode:
    """A 1x1 convolution whose channels are the last axis."""
    if _has_few_rows(sizes, slice(-1)):
        return _product_of_few_rows(x, weights, bias, math.prod(sizes[:-1]), sizes)
    rank = len(sizes)
    added_axes = list(range(_LEAST_CONV_RANK - rank))
    if added_axes:
        x, rank = graph_node("unsqueeze", x, axes=added_axes), _LEAST_CONV_RANK
    filters = graph_node("unsqueeze", weights, axes=list(range(2, rank)))
    channels_second = graph_node("transpose", x, axes=[0, rank - 1, *range(1, rank - 1)])
    product = graph_node("conv", channels_second, filters, bias)
    result = graph_node("transpose", product, axes=[0, *range(2, rank), 1])
    return graph_node("squeeze", result, axes=added_axes) if added_axes else result


def _is_on_one_pixel(node: GraphNode) -> bool:
    """Whether the node is a convolution that is a plain product, as in squeeze-and-excitation."""
    keys = node.keys
    if node.op != "conv" or keys["groups"] != 1 or any(keys["pad"] + keys["pad_end"]):
        return False
    return set(static_shape(node.inputs[0])[2:]) == {1}


def has_weight_matrix(node: GraphNode, constants: Set[fx.Node]) -> bool:
    """Whether the node is a matrix product that the library runs as a linear layer."""
    if node.op not in ("linear", "matmul") or not isinstance(weights := node.inputs[1], fx.Node):
        return False
    return weights in constants and example(weights).dim() == 2


def with_live_weights(call: fx.Node, node: GraphNode, constants: Set[fx.Node]) -> GraphNode:
    """The same as `node`, the translation of `call`."""
    sizes = static_shape(call)
    if node.op == "batch_norm":
        return _batch_norm(node, sizes)
    if has_weight_matrix(node, constants) and len(sizes) <= _MOST_CONV_RANK:
        if node.op == "matmul":
            return _linear(node.inputs[0], graph_node("transpose", node.inputs[1]), None, sizes)
        x, weights, bias = node.inputs
        return _linear(x, weights, bias, sizes)
    if _is_on_one_pixel(node) and _has_few_rows(sizes, slice(1)):
        x, weights, bias = node.inputs
        return _product_of_few_rows(x, weights, bias, sizes[0], sizes)
    return node
