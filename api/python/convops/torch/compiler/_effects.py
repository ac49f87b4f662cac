"""Which nodes may write to tensors, and so which tensors are constant."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import fx
from torch.nn import functional

from convops.torch.compiler._fx import (
    aliases_first_argument,
    call_module_name,
    call_name,
    example,
    is_dense,
    static_size,
    storages,
)
from convops.torch.compiler._translate import VIEW_OPS, GraphNode

_METADATA_METHODS = frozenset({"size", "dim", "numel", "stride", "is_contiguous"})
# Calls of PyTorch's that have no side effect, beside those that graphs have. They are the views,
# what models use to standardise and normalise their weights, and a log call of torchvision's.
_PURE_CALLS = frozenset({
    "_log_api_usage_once", "_weight_norm", "abs", "add", "bfloat16", "broadcast_to", "chunk",
    "div", "exp", "expand", "expand_as", "flip", "getitem", "half", "item", "layer_norm", "log",
    "mean", "movedim", "mul", "narrow", "norm", "normalize", "pad", "pow", "reciprocal", "repeat",
    "reshape", "rsqrt", "select", "softplus", "split", "square", "stack", "std", "std_mean", "sub",
    "sum", "t", "truediv", "unbind", "var", "var_mean", "vector_norm", "view",
})  # fmt: skip
_SIZE_TYPES = (int, torch.Size, torch.SymInt, torch.SymFloat, torch.SymBool)


def reads_only_metadata(node: fx.Node) -> bool:
    """Whether the node asks for a tensor's size or the like, or computes with sizes."""
    if node.op == "call_method" and node.target in _METADATA_METHODS:
        return True
    if node.target is getattr:
        return not storages(node)
    reads_tensors = any(map(storages, node.all_input_nodes))
    return isinstance(example(node), _SIZE_TYPES) and not reads_tensors


def _is_pure_call(node: fx.Node) -> bool:
    if node.target is functional.batch_norm:  # it writes only to running statistics
        return node.args[1:3] == (None, None)
    is_known = node.op == "call_method" or call_module_name(node).startswith(("torch", "_operator"))
    return is_known and call_name(node) in _PURE_CALLS and "out" not in node.kwargs


def is_in_place(node: fx.Node, translation: GraphNode) -> bool:
    return translation.op not in VIEW_OPS and aliases_first_argument(node)


def is_pure(node: fx.Node, translation: GraphNode | None) -> bool:
    """Whether the node is known to do nothing but compute its result."""
    if translation:
        return not is_in_place(node, translation)
    return reads_only_metadata(node) or _is_pure_call(node)


def _is_weight(placeholder: fx.Node, value: Any) -> bool:
    # Dynamo passes a module's parameters and buffers as inputs, named for where it found them.
    is_state = isinstance(value, torch.nn.Parameter) or "_buffers_" in placeholder.name
    return is_state and is_dense(example(placeholder)) and value.is_cpu


def find_constants(
    graph: fx.Graph, example_inputs: Sequence[Any], translations: Mapping[fx.Node, GraphNode]
) -> set[fx.Node]:
    """The weights, and what is computed from them alone, unless the graph may write to it."""
    written: set[int] = set()
    for node in graph.nodes:
        if not is_pure(node, translations.get(node)):
            targets = node.all_input_nodes[:1] if node in translations else node.all_input_nodes
            written.update(*map(storages, targets))

    constants: set[fx.Node] = set()
    given = dict(zip(graph.find_nodes(op="placeholder"), example_inputs, strict=True))
    for node in graph.nodes:
        if node in given:
            is_constant = _is_weight(node, given[node]) and None not in map(
                static_size, example(node).shape
            )
        else:
            inputs = node.all_input_nodes
            is_constant = bool(inputs) and constants.issuperset(inputs)
            is_constant = is_constant and is_pure(node, translations.get(node))
        if is_constant and storages(node) and written.isdisjoint(storages(node)):
            constants.add(node)
    return constants
