"""Making a graph's convolutions and pools the operators of convops.torch."""

from collections.abc import Callable
from typing import Any

import torch
from torch import fx
from torch.nn import functional

import convops.torch
from convops._library import devices
from convops.torch.compiler._fx import example, has_reliable_examples, is_float

_COUNTERPARTS: dict[Any, Callable[..., Any]] = {
    getattr(functional, name): getattr(convops.torch, name)
    for name in convops.torch.__all__
    if name.endswith(("1d", "2d", "3d")) and hasattr(functional, name)
}


def _can_run(node: fx.Node) -> bool:
    tensors = [v for v in map(example, node.all_input_nodes) if isinstance(v, torch.Tensor)]
    if not tensors or not all(map(is_float, tensors)):
        return False
    return tensors[0].is_cpu or (tensors[0].is_cuda and len(devices()) > 1)


def use_operators(root: fx.GraphModule) -> None:
    """It reaches inner graphs too, such as those of checkpointing."""
    for module in root.modules():
        if isinstance(module, fx.GraphModule) and has_reliable_examples(module.graph):
            for node in module.graph.nodes:
                if node.op == "call_function" and node.target in _COUNTERPARTS and _can_run(node):
                    node.target = _COUNTERPARTS[node.target]
            module.recompile()
