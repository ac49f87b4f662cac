"""The rules for functions of each element: arithmetic, activations, masks and conversions."""

import functools
import math
import operator
from typing import Any

import torch
from torch import Tensor, fx
from torch.nn import functional

from convops.torch.compiler._dtypes import DTYPE_NAMES
from convops.torch.compiler._fx import example
from convops.torch.compiler._graph_nodes import GraphNode, graph_node
from convops.torch.compiler._translate import refuse, rule, spellings

# By the graph's op: PyTorch's names for it.
_BINARY = {
    "add": ("add", "iadd"),
    "subtract": ("sub", "subtract", "isub"),
    "multiply": ("mul", "multiply", "imul"),
    "divide": ("div", "divide", "true_divide", "truediv", "itruediv"),
    "minimum": ("minimum",),
    "maximum": ("maximum",),
}
_COMPARISONS = {
    "equal": ("eq",),
    "not_equal": ("ne", "not_equal"),
    "less": ("lt", "less"),
    "less_equal": ("le", "less_equal"),
    "greater": ("gt", "greater"),
    "greater_equal": ("ge", "greater_equal"),
}
_UNARY = (
    "abs", "cos", "erf", "exp", "floor", "hardsigmoid", "hardswish", "log", "mish", "neg",
    "reciprocal", "relu", "round", "sigmoid", "silu", "sin", "sqrt", "tanh",
)  # fmt: skip
_DROPOUTS = ("dropout", "dropout1d", "dropout2d", "dropout3d")
_OTHER_OPS = (
    "cast", "clamp", "elu", "gelu", "gelu_tanh", "leaky_relu", "power", "prelu", "select",
)  # fmt: skip
ELEMENTWISE_OPS = frozenset({*_BINARY, *_COMPARISONS, *_UNARY, *_OTHER_OPS})


def _is_tensor(value: Any) -> bool:
    return isinstance(value, fx.Node) and isinstance(example(value), Tensor)


def _binary(op: str, result: Tensor, input: Any, other: Any) -> GraphNode:
    return graph_node(op, input, other)


def _unary(op: str, result: Tensor, input: fx.Node, inplace: bool = False) -> GraphNode:
    return graph_node(op, input)


def _comparison(op: str, result: Tensor, input: Any, other: Any) -> GraphNode:
    """PyTorch rounds a number to the tensor's type first."""
    name = DTYPE_NAMES.get(example(input if _is_tensor(input) else other).dtype)

    def rounded(item: Any) -> Any:
        is_exact = isinstance(item, fx.Node) or name not in ("f16", "bf16")
        return item if is_exact else graph_node("cast", item, dtype=name)

    return graph_node(op, rounded(input), rounded(other))


for _op, _names in _BINARY.items():
    rule(*spellings(*_names))(functools.partial(_binary, _op))
for _op, _names in _COMPARISONS.items():
    rule(*spellings(*_names))(functools.partial(_comparison, _op))
for _op in _UNARY:
    rule(*spellings(_op))(functools.partial(_unary, _op))
rule(abs, *spellings("absolute"))(functools.partial(_unary, "abs"))
rule(*spellings("negative"))(functools.partial(_unary, "neg"))


@rule(*spellings("rsqrt"))
def _rsqrt(result: Tensor, input: fx.Node) -> GraphNode:
    return graph_node("reciprocal", graph_node("sqrt", input))


@rule(*spellings("square"))
def _square(result: Tensor, input: fx.Node) -> GraphNode:
    return graph_node("multiply", input, input)


@rule(pow, *spellings("pow", "ipow"))
def _pow(result: Tensor, input: Any, exponent: Any) -> GraphNode:
    """PyTorch takes a root for these exponents, which differs from a power at -inf and -0."""
    if exponent == 0.5:
        return graph_node("sqrt", input)
    return _rsqrt(result, input) if exponent == -0.5 else graph_node("power", input, exponent)


@rule(functional.gelu)
def _gelu(result: Tensor, input: fx.Node, approximate: str = "none") -> GraphNode:
    return graph_node("gelu_tanh" if approximate == "tanh" else "gelu", input)


@rule(*spellings("leaky_relu"))
def _leaky_relu(
    result: Tensor, input: fx.Node, negative_slope: Any = 0.01, inplace: bool = False
) -> GraphNode:
    return graph_node("leaky_relu", input, slope=negative_slope)


@rule(*spellings("elu"))
def _elu(result: Tensor, input: fx.Node, alpha: Any = 1.0, inplace: bool = False) -> GraphNode:
    return graph_node("elu", input, slope=alpha)


@rule(*spellings("prelu"))
def _prelu(result: Tensor, input: fx.Node, weight: fx.Node) -> GraphNode:
    return graph_node("prelu", input, weight, axis=1)


@rule(*spellings("clamp", "clip", "clamp_min"))
def _clamp(result: Tensor, input: fx.Node, min: Any = None, max: Any = None) -> GraphNode:
    if _is_tensor(min) or _is_tensor(max):
        if min is None:
            return graph_node("minimum", input, max)
        raised = graph_node("maximum", input, min)
        return raised if max is None else graph_node("minimum", raised, max)
    lowest, highest = (None if min == -math.inf else min), (None if max == math.inf else max)
    return graph_node("clamp", input, min=lowest, max=highest)


@rule(*spellings("clamp_max"))
def _clamp_max(result: Tensor, input: fx.Node, max: Any) -> GraphNode:
    return _clamp(result, input, None, max)


@rule(*spellings("hardtanh"))
def _hardtanh(
    result: Tensor, input: fx.Node, min_val: Any = -1, max_val: Any = 1, inplace: bool = False
) -> GraphNode:
    return _clamp(result, input, min_val, max_val)


@rule(functional.relu6)
def _relu6(result: Tensor, input: fx.Node, inplace: bool = False) -> GraphNode:
    return _clamp(result, input, 0, 6)


@rule(*(getattr(functional, name) for name in _DROPOUTS))
def _dropout(
    result: Tensor, input: fx.Node, p: Any = 0.5, training: bool = True, inplace: bool = False
) -> GraphNode:
    return refuse("it is random") if training and p != 0 else graph_node("identity", input)


@rule(torch.where)
def _where(result: Tensor, condition: fx.Node, input: Any, other: Any) -> GraphNode:
    return graph_node("select", condition, input, other)


@rule("where")
def _where_method(result: Tensor, input: fx.Node, condition: fx.Node, other: Any) -> GraphNode:
    return graph_node("select", condition, input, other)


@rule(*spellings("masked_fill"))
def _masked_fill(result: Tensor, input: fx.Node, mask: fx.Node, value: Any) -> GraphNode:
    return graph_node("select", mask, value, input)


@rule(operator.invert, *spellings("logical_not", "bitwise_not"))
def _not(result: Tensor, input: fx.Node) -> GraphNode:
    return graph_node("equal", input, 0)


def _count_true(op: str, count: int, result: Tensor, input: Any, other: Any) -> GraphNode:
    """Compares with `count` how many of the two operands are true."""

    def truth(item: Any) -> Any:
        is_mask = _is_tensor(item) and example(item).dtype == torch.bool
        return item if is_mask else graph_node("not_equal", item, 0)

    return graph_node(op, graph_node("add", truth(input), truth(other)), count)


for _name, _op, _count in (("and", "equal", 2), ("or", "greater", 0), ("xor", "equal", 1)):
    _targets = spellings(_name, f"i{_name}", f"logical_{_name}", f"bitwise_{_name}")
    rule(*_targets)(functools.partial(_count_true, _op, _count))


@rule(torch.clone, "clone", "contiguous", "detach")
@rule("to", "type_as", "float", "half", "bfloat16", "bool")
def _same_values(result: Tensor, input: fx.Node, *_: Any, **__: Any) -> GraphNode:
    given = example(input).dtype
    if result.dtype != given and result.dtype == torch.bool:
        return graph_node("not_equal", input, 0)
    if result.dtype != given and result.dtype in DTYPE_NAMES:
        return graph_node("cast", input, dtype=DTYPE_NAMES[result.dtype])
    return graph_node("identity", input)
