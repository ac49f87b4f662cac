"""From one call in Dynamo's graph to nodes of the library's graphs.

A rule has the parameters of PyTorch's function, after `result`, the example of what that returns.
Tensors come as fx nodes, and so do numbers that vary between calls. It returns a graph node, whose
inputs may be further nodes. It need not check dtypes or devices, nor what the library checks.
"""

import inspect
import json
import operator
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

import torch
from torch import Tensor, fx
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols
from torch.nn import functional

from convops._errors import InvalidError, UnsupportedError
from convops.torch._functional.deform_conv import is_torchvision_operator
from convops.torch.compiler._fx import call_module_name, call_name, example, static_size, storages
from convops.torch.compiler._graph_nodes import GraphNode

Rule = TypeVar("Rule", bound=Callable[..., Any])

# PyTorch also takes NumPy's names for these arguments.
_KEYWORD_ALIASES = {"axis": "dim", "keepdims": "keepdim"}


def refuse(reason: str) -> NoReturn:
    raise UnsupportedError(reason)


# By fx target: a function, or the name of a method. torchvision's operator, which may not be
# loaded, goes by the function that recognises it.
_rules: dict[Any, Callable[..., GraphNode]] = {}


def spellings(*names: str) -> list[Any]:
    """Each name as a method, and as a function of torch, functional or operator; in place too."""
    variants = [variant for name in names for variant in (name, f"{name}_")]
    modules = torch, functional, operator
    found = [getattr(module, name, None) for module in modules for name in variants]
    methods = [name for name in variants if hasattr(torch.Tensor, name)]
    return [*methods, *filter(inspect.isroutine, found)]


def rule(*targets: Any) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        _rules.update(dict.fromkeys(targets, function))
        return function

    return register


def _static(node: fx.Node) -> Any:
    value = example(node)
    if isinstance(value, torch.SymInt) and (size := static_size(value)) is not None:
        return size
    if isinstance(value, torch.SymBool):
        refuse("one of its flags varies between calls")
    return node


def fixed_value(value: Any) -> Any:
    """Under dynamic=True even an epsilon is symbolic. Reading it makes Dynamo guard its value."""
    if isinstance(value, int | float):
        return value
    number = example(value) if isinstance(value, fx.Node) else None
    if isinstance(number, torch.SymFloat) and not free_unbacked_symbols(number):
        return float(number)
    refuse("one of its arguments varies between calls")


def fixed_spatial_sizes(image: Tensor) -> list[int | None]:
    sizes = list(map(static_size, image.shape[2:]))
    return refuse("its output size varies between calls") if None in sizes else sizes


def keywords(node: fx.Node) -> dict[str, Any]:
    return {_KEYWORD_ALIASES.get(key, key): value for key, value in node.kwargs.items()}


def _with_fixed_keys(item: Any) -> Any:
    if not isinstance(item, GraphNode):
        return item
    keys = json.loads(json.dumps(item.keys, default=fixed_value))
    return GraphNode(item.op, tuple(map(_with_fixed_keys, item.inputs)), keys)


def _writes_to_a_later_argument(node: fx.Node) -> bool:
    first, *others = [*map(storages, node.all_input_nodes)] or [set()]
    return "out" in node.kwargs or not storages(node).isdisjoint(set().union(*others) - first)


def _rule_for(node: fx.Node) -> Callable[..., GraphNode] | None:
    # Dynamo records the builtin that functional.pad calls, which has no public name.
    if call_name(node) == "pad" and call_module_name(node).startswith("torch."):
        return _rules[functional.pad]
    if is_torchvision_operator(node.target):
        return _rules[is_torchvision_operator]
    return _rules.get(node.target) if call_name(node) else None


def translate(node: fx.Node) -> GraphNode:
    """Raises UnsupportedError, with the reason, if no node does the same."""
    function = _rule_for(node)
    if function is None:
        refuse("graphs have no such operation")
    if not isinstance(example(node), Tensor):
        refuse("its result is not one tensor")
    if _writes_to_a_later_argument(node):
        refuse("it writes to another argument than its first")
    tensors = [v for v in map(example, [node, *node.all_input_nodes]) if isinstance(v, Tensor)]
    if free_unbacked_symbols(tensors):
        refuse("its sizes depend on data")
    args, kwargs = fx.map_arg((node.args, keywords(node)), _static)
    try:
        translation: GraphNode = _with_fixed_keys(function(example(node), *args, **kwargs))
    except (TypeError, InvalidError) as error:
        refuse(f"graphs have no such form of it ({error})")
    return translation
