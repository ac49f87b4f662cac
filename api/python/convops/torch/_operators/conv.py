"""torch.ops.convops.conv and its two gradients, each of which is differentiated by the others."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from convops._binding.library import BIAS, GRAD_OUTPUT, INPUT, WEIGHTS
from convops._binding.problem import Operand, ProblemKeysFn, layout_name
from convops.torch._operators.formats import (
    empty,
    has_channels_last_format,
    is_channels_last_format,
)
from convops.torch._operators.launch import launch
from convops.torch._operators.registry import define, require
from convops.torch._private import keeps_channels_last_3d

# The arguments that end each schema, and that the functions here pass on as `window`.
WINDOW = (
    "int[] stride, int[] pad, int[] pad_end, int[] dilation, int[] output_padding, int groups, "
    "bool transposed"
)
_NO_WINDOW_GRADIENTS = (None,) * 7


def _keys(direction: str, channels_last: bool, window: Sequence[Any]) -> dict[str, Any]:
    *values, transposed = window
    names = "stride", "pad", "pad_end", "dilation", "output_padding", "groups"
    return {
        "op": "conv_transpose" if transposed else "conv",
        "direction": direction,
        "layout": layout_name(channels_last),
        **dict(zip(names, values, strict=True)),
    }


def conv_keys(window: Sequence[Any], operands: Sequence[Operand]) -> dict[str, Any]:
    """As in PyTorch, the output is channels-last if the input or the weight is."""
    formats = (is_channels_last_format(shape, strides) for _, _, shape, strides in operands)
    return _keys("fwd", any(formats), window)


def _row_major_conv_keys(window: Sequence[Any], _: object) -> dict[str, Any]:
    return _keys("fwd", False, window)


def _drops_channels_last(input: Tensor, weight: Tensor, window: Sequence[Any]) -> bool:
    """Whether the output is row-major, as PyTorch's would be, though an operand is not."""
    if input.dim() != 5 or not input.is_cpu:
        return False
    if not has_channels_last_format(input) and not has_channels_last_format(weight):
        return False
    stride, pad, _, dilation, output_padding, groups, transposed = window
    arguments = stride, pad, dilation, transposed, output_padding, groups
    return not keeps_channels_last_3d(input, weight, *arguments)


def forward_keys(input: Tensor, weight: Tensor, window: Sequence[Any]) -> ProblemKeysFn:
    return _row_major_conv_keys if _drops_channels_last(input, weight, window) else conv_keys


def _grad_input_keys(arguments: Sequence[Any], _: object) -> dict[str, Any]:
    shape, channels_last, *window = arguments
    return {**_keys("bwd_data", channels_last, window), "input": tuple(shape)}


def _grad_weight_keys(arguments: Sequence[Any], _: object) -> dict[str, Any]:
    shape, channels_last, bias, *window = arguments
    return {**_keys("bwd_weight", channels_last, window), "weights": tuple(shape), "bias": bias}


def _conv(input: Tensor, weight: Tensor, bias: Tensor | None, *window: Any) -> Any:
    tensors = {INPUT: input, WEIGHTS: weight}
    if bias is not None:
        tensors[BIAS] = bias
    return launch(forward_keys(input, weight, window), window, tensors, may_pack=True)[0]


def conv_fake(input: Tensor, weight: Tensor, bias: Tensor | None, *window: Any) -> Tensor:
    *per_dimension, groups, transposed = window
    in_channels = weight.shape[0] if transposed else weight.shape[1] * groups
    require(input.shape[1] == in_channels, "weight does not fit the input's channels")
    shape = [input.shape[0], weight.shape[1] * groups if transposed else weight.shape[0]]
    for size, kernel, stride, pad, pad_end, dilation, output_padding in zip(
        input.shape[2:], weight.shape[2:], *per_dimension, strict=True
    ):
        extent = dilation * (kernel - 1) + 1
        if transposed:
            shape.append((size - 1) * stride + extent - pad - pad_end + output_padding)
        else:
            shape.append((size + pad + pad_end - extent) // stride + 1)
        require(shape[-1] >= 1, "the output size must be at least 1")
    channels_last = has_channels_last_format(input) or has_channels_last_format(weight)
    return empty(input, shape, channels_last and not _drops_channels_last(input, weight, window))


def _grad_input(grad: Tensor, weight: Tensor, *arguments: Any) -> Any:
    return launch(_grad_input_keys, arguments, {GRAD_OUTPUT: grad, WEIGHTS: weight})[0]


def _grad_input_fake(
    grad: Tensor, weight: Tensor, shape: list[int], channels_last: bool, *window: Any
) -> Tensor:
    return empty(grad, shape, channels_last)


def _grad_weight(grad: Tensor, input: Tensor, *arguments: Any) -> tuple[Tensor, Tensor]:
    by_weight, *by_bias = launch(_grad_weight_keys, arguments, {GRAD_OUTPUT: grad, INPUT: input})
    return by_weight, by_bias[0] if by_bias else grad.new_empty(0)


def _grad_weight_fake(
    grad: Tensor, input: Tensor, shape: list[int], channels_last: bool, bias: bool, *window: Any
) -> tuple[Tensor, Tensor]:
    return empty(grad, shape, channels_last), grad.new_empty(grad.shape[1] if bias else 0)


def _save(ctx: Any, inputs: Sequence[Any], output: Any) -> None:
    ctx.save_for_backward(*inputs[:2])
    ctx.window = inputs[-len(_NO_WINDOW_GRADIENTS) :]


def _by_input(ctx: Any, grad: Tensor, weight: Tensor, input: Tensor) -> Any:
    """A gradient has its tensor's format, which spares autograd and DDP a copy."""
    return grad_input(grad, weight, input.shape, has_channels_last_format(input), *ctx.window)


def _by_weight(ctx: Any, grad: Tensor, input: Tensor, weight: Tensor, bias: bool) -> Any:
    channels_last = has_channels_last_format(weight)
    return grad_weight(grad, input, weight.shape, channels_last, bias, *ctx.window)


def _conv_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    input, weight = ctx.saved_tensors
    needs_input, needs_weight, needs_bias = ctx.needs_input_grad[:3]
    by_input = _by_input(ctx, grad, weight, input) if needs_input else None
    by_weight = by_bias = None
    if needs_weight:
        by_weight, by_bias = _by_weight(ctx, grad, input, weight, needs_bias)
    elif needs_bias:
        by_bias = grad.sum([0, *range(2, grad.dim())])
    return by_input, by_weight, by_bias if needs_bias else None, *_NO_WINDOW_GRADIENTS


def _grad_input_backward(ctx: Any, as_input: Tensor) -> tuple[Tensor | None, ...]:
    grad, weight = ctx.saved_tensors
    needs_grad, needs_weight = ctx.needs_input_grad[:2]
    by_grad = conv(as_input, weight, None, *ctx.window) if needs_grad else None
    by_weight = _by_weight(ctx, grad, as_input, weight, False)[0] if needs_weight else None
    return by_grad, by_weight, None, None, *_NO_WINDOW_GRADIENTS


def _grad_weight_backward(
    ctx: Any, as_weight: Tensor, as_bias: Tensor
) -> tuple[Tensor | None, ...]:
    grad, input = ctx.saved_tensors
    needs_grad, needs_input = ctx.needs_input_grad[:2]
    bias = as_bias if as_bias.numel() else None
    by_grad = conv(input, as_weight, bias, *ctx.window) if needs_grad else None
    by_input = _by_input(ctx, grad, as_weight, input) if needs_input else None
    return by_grad, by_input, None, None, None, *_NO_WINDOW_GRADIENTS


conv = define(
    f"conv(Tensor input, Tensor weight, Tensor? bias, {WINDOW}) -> Tensor",
    _conv,
    conv_fake,
    _save,
    _conv_backward,
    per_sample=1,
)
grad_input = define(
    "conv_grad_input(Tensor grad_output, Tensor weight, SymInt[] input_shape, bool channels_last, "
    f"{WINDOW}) -> Tensor",
    _grad_input,
    _grad_input_fake,
    _save,
    _grad_input_backward,
    per_sample=1,
)
grad_weight = define(
    "conv_grad_weight(Tensor grad_output, Tensor input, SymInt[] weight_shape, bool channels_last, "
    f"bool bias, {WINDOW}) -> (Tensor, Tensor)",
    _grad_weight,
    _grad_weight_fake,
    _save,
    _grad_weight_backward,
    per_sample=0,
)
