"""From one call in Dynamo's graph to one node of the library's graphs.

A rule has the parameters of PyTorch's function, after `result`, the example of what that returns.
Tensors come as fx nodes, and so do numbers that vary between calls.
"""

import inspect
import json
import operator
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn, TypeVar

import torch
from torch import Tensor, fx
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols
from torch.nn import functional

from convops._errors import InvalidError, UnsupportedError
from convops.torch.compiler._fx import call_module_name, call_name, example, static_size

Rule = TypeVar("Rule", bound=Callable[..., Any])

# The ops that may return a view of their input. Any other that returns its input works in place.
VIEW_OPS = frozenset({"identity", "reshape", "slice", "transpose"})


class GraphNode(NamedTuple):
    op: str
    inputs: tuple[Any, ...]  # fx nodes, numbers, or None
    keys: dict[str, Any]


def graph_node(op: str, *inputs: Any, **keys: Any) -> GraphNode:
    """Keys that are None are left to their defaults."""
    return GraphNode(op, inputs, {key: value for key, value in keys.items() if value is not None})


def refuse(reason: str) -> NoReturn:
    raise UnsupportedError(reason)


# By fx target: a function, or the name of a method.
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


def _rule_for(node: fx.Node) -> Callable[..., GraphNode] | None:
    # Dynamo records the builtin that functional.pad calls, which has no public name.
    if call_name(node) == "pad" and call_module_name(node).startswith("torch."):
        return _rules[functional.pad]
    return _rules.get(node.target) if call_name(node) else None


def translate(node: fx.Node) -> GraphNode:
    """Raises UnsupportedError, with the reason, if no node does the same."""
    function = _rule_for(node)
    if function is None:
        refuse("graphs have no such operation")
    tensors = [v for v in map(example, [node, *node.all_input_nodes]) if isinstance(v, Tensor)]
    if free_unbacked_symbols(tensors):
        refuse("its sizes depend on data")
    args, kwargs = fx.map_arg((node.args, node.kwargs), _static)
    try:
        op, inputs, keys = function(example(node), *args, **kwargs)
        return GraphNode(op, inputs, json.loads(json.dumps(keys, default=fixed_value)))
    except (TypeError, InvalidError) as error:
        refuse(f"graphs have no such form of it ({error})")
