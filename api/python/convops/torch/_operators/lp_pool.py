"""torch.ops.convops.lp_pool and lp_pool_grad."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from convops._binding.library import GRAD_OUTPUT, INPUT
from convops._binding.problem import Operand, layout_name
from convops.torch._operators.formats import empty, has_channels_last_format
from convops.torch._operators.launch import launch
from convops.torch._operators.pool import pool, pool_fake, pool_grad, pool_keys
from convops.torch._operators.registry import define

# The arguments that end each schema, and that the functions here pass on as `window`.
_WINDOW = "float power, SymInt[] kernel, SymInt[] stride, bool ceil_mode"
_NO_WINDOW_GRADIENTS = (None,) * 4


def _as_average(window: Sequence[Any]) -> tuple[Any, ...]:
    """The window of the average that PyTorch takes, whose shape and format the result has."""
    _, kernel, stride, ceil_mode = window
    rank = len(kernel)
    return "avg_pool", kernel, stride, (0,) * rank, (1,) * rank, ceil_mode, True, None


def lp_pool_keys(window: Sequence[Any], operands: Sequence[Operand]) -> dict[str, Any]:
    return {**pool_keys(_as_average(window), operands), "op": "lp_pool", "power": window[0]}


def _grad_keys(arguments: Sequence[Any], operands: Sequence[Operand]) -> dict[str, Any]:
    channels_last, *window = arguments
    layout = layout_name(channels_last)
    return {**lp_pool_keys(window, operands), "direction": "bwd_data", "layout": layout}


def _lp_pool(input: Tensor, *window: Any) -> Any:
    return launch(lp_pool_keys, window, {INPUT: input})[0]


def _lp_pool_fake(input: Tensor, *window: Any) -> Tensor:
    return pool_fake(input, *_as_average(window))


def _grad(grad: Tensor, input: Tensor, *window: Any) -> Any:
    arguments = has_channels_last_format(input), *window
    return launch(_grad_keys, arguments, {GRAD_OUTPUT: grad, INPUT: input})[0]


def _grad_fake(grad: Tensor, input: Tensor, *window: Any) -> Tensor:
    return empty(input, input.shape, has_channels_last_format(input))


def _save(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
    tensor_count = len(inputs) - len(_NO_WINDOW_GRADIENTS)
    ctx.save_for_backward(*inputs[:tensor_count])
    ctx.window = inputs[tensor_count:]


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    return lp_pool_grad(grad, *ctx.saved_tensors, *ctx.window), *_NO_WINDOW_GRADIENTS


def _grad_backward(ctx: Any, as_input: Tensor) -> tuple[Tensor | None, ...]:
    """The gradient is x^(p - 1) times the average's gradient of grad * taps * y^(1 - p)."""
    grad, x = ctx.saved_tensors
    power, kernel, *_ = ctx.window
    average = _as_average(ctx.window)
    y = lp_pool(x, *ctx.window)
    is_zero = y == 0
    y = y.masked_fill(is_zero, 1)
    slope = torch.where(is_zero, 0, math.prod(kernel) * y.pow(1 - power))
    by_grad = slope * pool(as_input * x.pow(power - 1), *average)
    if power == 1:
        return by_grad, None, *_NO_WINDOW_GRADIENTS
    spread = pool_grad(grad * slope, None, x.shape, has_channels_last_format(x), *average)
    through_y = lp_pool_grad(grad * by_grad / y, x, *ctx.window)
    by_x = (power - 1) * (as_input * x.pow(power - 2) * spread - through_y)
    return by_grad, by_x, *_NO_WINDOW_GRADIENTS


lp_pool = define(
    f"lp_pool(Tensor input, {_WINDOW}) -> Tensor",
    _lp_pool,
    _lp_pool_fake,
    _save,
    _backward,
    per_sample=1,
)
lp_pool_grad = define(
    f"lp_pool_grad(Tensor grad_output, Tensor input, {_WINDOW}) -> Tensor",
    _grad,
    _grad_fake,
    _save,
    _grad_backward,
    per_sample=2,
)
