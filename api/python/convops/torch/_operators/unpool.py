"""torch.ops.convops.max_unpool and max_unpool_grad."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from convops._binding.library import GRAD_OUTPUT, INDICES, INPUT
from convops._binding.problem import Operand, layout_name
from convops._errors import InvalidError
from convops.torch._operators.formats import empty, is_channels_last_format
from convops.torch._operators.launch import launch
from convops.torch._operators.registry import define


def _gives_channels_last(shape: Sequence[int], strides: Sequence[int]) -> bool:
    """PyTorch's kernel keeps that format in 2-D alone."""
    return len(shape) == 4 and is_channels_last_format(shape, strides)


def _keys(direction: str, first: Operand) -> dict[str, Any]:
    _, _, shape, strides = first
    layout = layout_name(_gives_channels_last(shape, strides))
    return {"op": "max_unpool", "direction": direction, "layout": layout}


def unpool_keys(arguments: Sequence[Any], operands: Sequence[Operand]) -> dict[str, Any]:
    return {**_keys("fwd", operands[0]), "output_size": arguments[0]}


def _grad_keys(_: object, operands: Sequence[Operand]) -> dict[str, Any]:
    return _keys("bwd_data", operands[0])


def _check_indices(indices: Tensor, size: Sequence[int]) -> None:
    """The library ignores a bad one, but PyTorch raises. A GPU is not waited for."""
    if not indices.is_cpu or indices.numel() == 0:
        return
    in_memory_order = sorted(range(indices.dim()), key=indices.stride, reverse=True)
    for index in map(int, torch.aminmax(indices.permute(in_memory_order))):
        if not 0 <= index < math.prod(size):
            raise InvalidError(f"an index ({index}) is outside the output's plane {tuple(size)}")


def _unpool(input: Tensor, indices: Tensor, size: Sequence[int]) -> Any:
    output = launch(unpool_keys, (size,), {INPUT: input, INDICES: indices})[0]
    _check_indices(indices, size)
    return output


def _unpool_fake(input: Tensor, indices: Tensor, size: Sequence[int]) -> Tensor:
    channels_last = _gives_channels_last(input.shape, input.stride())
    return empty(input, [*input.shape[:2], *size], channels_last)


def _grad(grad: Tensor, indices: Tensor) -> Any:
    return launch(_grad_keys, (), {GRAD_OUTPUT: grad, INDICES: indices})[0]


def _grad_fake(grad: Tensor, indices: Tensor) -> Tensor:
    return empty(grad, indices.shape, _gives_channels_last(grad.shape, grad.stride()))


def _save(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
    ctx.save_for_backward(inputs[1])
    ctx.input_shape = inputs[0].shape


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    return max_unpool_grad(grad, *ctx.saved_tensors), None, None


def _grad_backward(ctx: Any, as_input: Tensor) -> tuple[Tensor | None, ...]:
    """Unpooling would not do, since the values of a repeated index must be summed."""
    (indices,) = ctx.saved_tensors
    zeros = as_input.new_zeros(ctx.input_shape).flatten(2)
    return zeros.scatter_add(2, indices.flatten(2), as_input.flatten(2)).view(ctx.input_shape), None


max_unpool = define(
    "max_unpool(Tensor input, Tensor indices, SymInt[] output_size) -> Tensor",
    _unpool,
    _unpool_fake,
    _save,
    _backward,
    per_sample=2,
)
max_unpool_grad = define(
    "max_unpool_grad(Tensor grad_output, Tensor indices) -> Tensor",
    _grad,
    _grad_fake,
    _save,
    _grad_backward,
    per_sample=2,
)
