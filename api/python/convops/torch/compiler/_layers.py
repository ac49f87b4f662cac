"""Making a graph's convolutions and pools the operators of convops.torch."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, fx
from torch.nn import functional

import convops.torch
from convops._binding.library import devices
from convops._errors import Error
from convops.torch._operators import conv as conv_operators
from convops.torch._operators import pool as pool_operators
from convops.torch._operators.registry import with_tuples
from convops.torch.compiler._fx import example, has_reliable_examples, is_float
from convops.torch.compiler._runner import log

_COUNTERPARTS: dict[Any, Callable[..., Any]] = {
    getattr(functional, name): getattr(convops.torch, name)
    for name in convops.torch.__all__
    if name.endswith(("1d", "2d", "3d")) and hasattr(functional, name)
}
# The operators of a converted model. Called bare, they would drop forward-mode tangents.
_OPERATOR_CALLS: dict[Any, Callable[..., Any]] = {
    torch.ops.convops.conv.default: conv_operators.conv,
    torch.ops.convops.pool.default: pool_operators.pool,
    torch.ops.convops.pool_with_indices.default: pool_operators.pool_with_indices,
}


def _values(node: fx.Node) -> Any:
    """The example of a layer's result, without any indices."""
    result = example(node)
    return result[0] if isinstance(result, tuple) else result


def _can_run(node: fx.Node) -> bool:
    tensors = [v for v in map(example, node.all_input_nodes) if isinstance(v, Tensor)]
    if not tensors or not all(map(is_float, [_values(node), *tensors])):
        return False
    return tensors[0].is_cpu or (tensors[0].is_cuda and len(devices()) > 1)


def _layer(stock: Callable[..., Any]) -> Callable[..., Any]:
    """Ours where it takes the call, and else PyTorch's."""
    ours = _COUNTERPARTS[stock]

    def convops_layer(*args: Any, **kwargs: Any) -> Any:
        try:
            return ours(*args, **kwargs)
        except (Error, TypeError) as refusal:
            log.debug("PyTorch runs %s: %s", stock.__name__, refusal)
        return stock(*args, **kwargs)

    return convops_layer


def _operator(call: Callable[..., Any]) -> Callable[..., Any]:
    def convops_operator(*arguments: Any) -> Any:
        return call(*with_tuples(arguments))

    return convops_operator


def use_operators(root: fx.GraphModule) -> None:
    """It reaches inner graphs too, such as those of checkpointing."""
    for module in root.modules():
        if isinstance(module, fx.GraphModule) and has_reliable_examples(module.graph):
            for node in module.graph.nodes:
                if node.op != "call_function":
                    continue
                if node.target in _OPERATOR_CALLS and not node.kwargs:
                    node.target = _operator(_OPERATOR_CALLS[node.target])
                elif node.target in _COUNTERPARTS and _can_run(node):
                    node.target = _layer(node.target)
            module.recompile()
