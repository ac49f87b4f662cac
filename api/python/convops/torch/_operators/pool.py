"""torch.ops.convops.pool, pool_with_indices and pool_grad, which serve all four kinds."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from convops._binding.library import GRAD_OUTPUT, INDICES, INPUT
from convops._binding.problem import Operand, is_channels_last, layout_name
from convops.torch._operators.formats import empty, has_channels_last_format
from convops.torch._operators.launch import launch
from convops.torch._operators.registry import define, require

# The arguments that end each schema, and that the functions here pass on as `window`. For adaptive
# pooling `size` is that of the output and the rest is unused; otherwise it is the kernel's.
WINDOW = (
    "str op, SymInt[] size, SymInt[] stride, SymInt[] pad, int[] dilation, bool ceil_mode, "
    "bool count_include_pad, int? divisor"
)
_NO_WINDOW_GRADIENTS = (None,) * 8


def _keys(direction: str, channels_last: bool, window: Sequence[Any]) -> dict[str, Any]:
    op, *values = window
    keys = {"op": op, "direction": direction, "layout": layout_name(channels_last)}
    if op.startswith("adaptive"):
        return {**keys, "output_size": values[0]}
    names = "kernel", "stride", "pad", "dilation", "ceil_mode", "count_include_pad", "divisor"
    return {**keys, **dict(zip(names, values, strict=True))}


def _gives_channels_last(
    window: Sequence[Any], indices: bool, shape: Sequence[int], strides: Sequence[int]
) -> bool:
    """Whether PyTorch's kernel keeps a channels-last input's format. In 2-D, all of them do."""
    op, size = window[:2]
    if len(shape) == 3:
        keeps = op != "max_pool" or indices
    else:
        is_mean = op == "adaptive_avg_pool" and all(extent == 1 for extent in size)
        keeps = len(shape) == 4 or op == "max_pool" or is_mean
    return keeps and is_channels_last(shape, strides)


def pool_keys(
    window: Sequence[Any], operands: Sequence[Operand], indices: bool = False
) -> dict[str, Any]:
    _, _, shape, strides = operands[0]
    return _keys("fwd", _gives_channels_last(window, indices, shape, strides), window)


def pool_with_indices_keys(window: Sequence[Any], operands: Sequence[Operand]) -> dict[str, Any]:
    return {**pool_keys(window, operands, indices=True), "indices": True}


def _grad_keys(arguments: Sequence[Any], _: object) -> dict[str, Any]:
    shape, channels_last, *window = arguments
    return {**_keys("bwd_data", channels_last, window), "input": tuple(shape)}


def _pool(input: Tensor, *window: Any) -> Any:
    return launch(pool_keys, window, {INPUT: input})[0]


def pool_fake(input: Tensor, *window: Any, indices: bool = False) -> Tensor:
    op, sizes, *rest = window
    if not op.startswith("adaptive"):
        strides, pads, dilations, ceil_mode = rest[:4]
        windows = zip(input.shape[2:], sizes, strides, pads, dilations, strict=True)
        sizes = []
        for size, kernel, stride, pad, dilation in windows:
            room = size + 2 * pad - dilation * (kernel - 1) - 1
            steps = (room + (stride - 1 if ceil_mode else 0)) // stride
            sizes.append(steps if ceil_mode and steps * stride >= size + pad else steps + 1)
    for size in sizes:
        require(size >= 1, "the output size must be at least 1")
    channels_last = _gives_channels_last(window, indices, input.shape, input.stride())
    return empty(input, [*input.shape[:2], *sizes], channels_last)


def _pool_with_indices(input: Tensor, *window: Any) -> tuple[Tensor, ...]:
    return tuple(launch(pool_with_indices_keys, window, {INPUT: input}))


def _pool_with_indices_fake(*arguments: Any) -> tuple[Tensor, Tensor]:
    output = pool_fake(*arguments, indices=True)
    return output, output.new_empty_strided(output.shape, output.stride(), dtype=torch.int64)


def _grad(grad: Tensor, indices: Tensor | None, *arguments: Any) -> Any:
    tensors = {GRAD_OUTPUT: grad} if indices is None else {GRAD_OUTPUT: grad, INDICES: indices}
    return launch(_grad_keys, arguments, tensors)[0]


def _grad_fake(
    grad: Tensor, indices: Tensor | None, shape: list[int], channels_last: bool, *window: Any
) -> Tensor:
    return empty(grad, shape, channels_last)


def _save_input_format(ctx: Any, inputs: Sequence[Any]) -> None:
    input, *ctx.window = inputs
    ctx.input_format = input.shape, has_channels_last_format(input)


def _pool_save(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
    _save_input_format(ctx, inputs)
    # A graph that was traced for inference has a maximum without indices, and may yet be trained.
    ctx.save_for_backward(inputs[0] if "max" in ctx.window[0] else None)


def _pool_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    (input,) = ctx.saved_tensors
    indices = None if input is None else pool_with_indices(input, *ctx.window)[1]
    return pool_grad(grad, indices, *ctx.input_format, *ctx.window), *_NO_WINDOW_GRADIENTS


def _pool_with_indices_save(ctx: Any, inputs: Sequence[Any], output: Sequence[Tensor]) -> None:
    _save_input_format(ctx, inputs)
    ctx.save_for_backward(output[1])
    ctx.set_materialize_grads(False)  # else autograd fills a tensor of zeros for the indices


def _pool_with_indices_backward(ctx: Any, grad: Tensor | None, _: None) -> tuple[Any, ...]:
    if grad is not None:
        grad = pool_grad(grad, *ctx.saved_tensors, *ctx.input_format, *ctx.window)
    return grad, *_NO_WINDOW_GRADIENTS


def _grad_save(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
    _, indices, _, _, *ctx.window = inputs
    ctx.save_for_backward(indices)


def _grad_backward(ctx: Any, as_input: Tensor) -> tuple[Tensor | None, ...]:
    (indices,) = ctx.saved_tensors
    if indices is None:
        by_grad = pool(as_input, *ctx.window)
    else:
        picked = as_input.flatten(2).gather(2, indices.flatten(2).clamp(min=0))
        by_grad = picked.reshape(indices.shape).masked_fill(indices < 0, 0)
    return by_grad, None, None, None, *_NO_WINDOW_GRADIENTS


pool = define(
    f"pool(Tensor input, {WINDOW}) -> Tensor",
    _pool,
    pool_fake,
    _pool_save,
    _pool_backward,
    per_sample=1,
)
pool_with_indices = define(
    f"pool_with_indices(Tensor input, {WINDOW}) -> (Tensor, Tensor)",
    _pool_with_indices,
    _pool_with_indices_fake,
    _pool_with_indices_save,
    _pool_with_indices_backward,
    per_sample=1,
)
pool_grad = define(
    "pool_grad(Tensor grad_output, Tensor? indices, SymInt[] input_shape, bool channels_last, "
    f"{WINDOW}) -> Tensor",
    _grad,
    _grad_fake,
    _grad_save,
    _grad_backward,
    per_sample=2,
)
