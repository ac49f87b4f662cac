"""Which nodes may write to tensors."""

from collections.abc import Mapping

import torch
from torch import fx
from torch.nn import functional

from convops.torch.compiler._fx import (
    aliases_first_argument,
    call_module_name,
    call_name,
    example,
    storages,
)
from convops.torch.compiler._graph_nodes import VIEW_OPS, GraphNode

_METADATA_METHODS = frozenset({"size", "dim", "numel", "stride", "is_contiguous"})
# Calls of PyTorch's that have no side effect, beside those that graphs have. They are the views,
# what models use to standardise and normalise their weights, and a log call of torchvision's.
_PURE_CALLS = frozenset({
    "_log_api_usage_once", "_weight_norm", "abs", "add", "bfloat16", "broadcast_to", "chunk",
    "div", "exp", "expand", "expand_as", "flip", "getitem", "half", "item", "layer_norm", "log",
    "mean", "movedim", "mul", "narrow", "norm", "normalize", "pad", "pow", "reciprocal", "repeat",
    "reshape", "rsqrt", "select", "softplus", "split", "square", "stack", "std", "std_mean", "sub",
    "sum", "t", "truediv", "unbind", "var", "var_mean", "vector_norm", "view", "zeros",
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


def written_storages(graph: fx.Graph, translations: Mapping[fx.Node, GraphNode]) -> set[int]:
    """The memory that a call of the graph, or its caller, may write to."""
    written: set[int] = set()
    for node in graph.nodes:
        if not is_pure(node, translations.get(node)):
            targets = node.all_input_nodes[:1] if node in translations else node.all_input_nodes
            written.update(*map(storages, targets))
    return written
