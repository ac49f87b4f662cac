"""torch.ops.convops.deform_conv and its two gradients, which as in torchvision have none."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from convops._binding.library import BIAS, GRAD_OUTPUT, INPUT, MASK, OFFSETS, WEIGHTS
from convops._binding.problem import layout_name
from convops.torch._operators.conv import conv_fake
from convops.torch._operators.formats import empty, has_channels_last_format
from convops.torch._operators.launch import launch
from convops.torch._operators.registry import define, no_gradient

# The tensors that have a batch, which the functions here pass on as `sampling`, and the arguments
# that end each schema, as `window`.
_SAMPLING = "Tensor input, Tensor offset, Tensor? mask"
_WINDOW = "int[] stride, int[] pad, int[] dilation, int groups"
_NO_WINDOW_GRADIENTS = (None,) * 4
ROLES = (INPUT, OFFSETS, MASK, WEIGHTS, BIAS)


def _keys(direction: str, channels_last: bool, window: Sequence[Any]) -> dict[str, Any]:
    keys = {"op": "deform_conv", "direction": direction, "layout": layout_name(channels_last)}
    return {**keys, **dict(zip(("stride", "pad", "dilation", "groups"), window, strict=True))}


def deform_conv_keys(window: Sequence[Any], _: object) -> dict[str, Any]:
    """As in torchvision, the output is row-major."""
    return _keys("fwd", False, window)


def _grad_input_keys(arguments: Sequence[Any], _: object) -> dict[str, Any]:
    channels_last, *window = arguments
    return _keys("bwd_data", channels_last, window)


def _grad_weight_keys(arguments: Sequence[Any], _: object) -> dict[str, Any]:
    shape, channels_last, bias, *window = arguments
    return {**_keys("bwd_weight", channels_last, window), "weights": tuple(shape), "bias": bias}


def _by_role(*tensors: Tensor | None) -> dict[int, Tensor]:
    return {role: t for role, t in zip(ROLES, tensors, strict=False) if t is not None}


def _deform_conv(*arguments: Any) -> Any:
    tensors, window = arguments[: len(ROLES)], arguments[len(ROLES) :]
    return launch(deform_conv_keys, window, _by_role(*tensors), may_pack=True)[0]


def _deform_conv_fake(
    input: Tensor, offset: Tensor, mask: Tensor | None, weight: Tensor, bias: Any, *window: Any
) -> Tensor:
    stride, pad, dilation, groups = window
    plain = conv_fake(input, weight, bias, stride, pad, pad, dilation, (0, 0), groups, False)
    return plain.new_empty(plain.shape)


def _grad_input(
    grad: Tensor, input: Tensor, offset: Tensor, mask: Tensor | None, weight: Tensor, *rest: Any
) -> tuple[Tensor, Tensor, Tensor]:
    tensors = {GRAD_OUTPUT: grad, **_by_role(input, offset, mask, weight)}
    by_input, by_offset, *by_mask = launch(_grad_input_keys, rest, tensors)
    return by_input, by_offset, by_mask[0] if by_mask else grad.new_empty(grad.shape[0], 0)


def _grad_input_fake(
    grad: Tensor, input: Tensor, offset: Tensor, mask: Tensor | None, weight: Tensor, *rest: Any
) -> tuple[Tensor, ...]:
    channels_last = rest[0]
    return tuple(
        grad.new_empty(grad.shape[0], 0) if t is None else empty(t, t.shape, channels_last)
        for t in (input, offset, mask)
    )


def _grad_weight(
    grad: Tensor, input: Tensor, offset: Tensor, mask: Tensor | None, *rest: Any
) -> tuple[Tensor, Tensor]:
    tensors = {GRAD_OUTPUT: grad, **_by_role(input, offset, mask)}
    by_weight, *by_bias = launch(_grad_weight_keys, rest, tensors)
    return by_weight, by_bias[0] if by_bias else grad.new_empty(0)


def _grad_weight_fake(
    grad: Tensor, input: Tensor, offset: Tensor, mask: Tensor | None, *rest: Any
) -> tuple[Tensor, Tensor]:
    shape, channels_last, bias = rest[:3]
    return empty(grad, shape, channels_last), grad.new_empty(grad.shape[1] if bias else 0)


def _save(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
    input, offset, mask, weight, _, *ctx.window = inputs
    ctx.save_for_backward(input, offset, mask, weight)


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    *sampling, weight = ctx.saved_tensors
    needs = ctx.needs_input_grad[: len(ROLES)]
    *needs_sampling, needs_weight, needs_bias = needs
    by_sampling, by_weight, by_bias = (None, None, None), None, None
    if any(needs_sampling):
        channels_last = has_channels_last_format(sampling[0])
        by_sampling = grad_input(grad, *sampling, weight, channels_last, *ctx.window)
    if needs_weight:
        layout = weight.shape, has_channels_last_format(weight)
        by_weight, by_bias = grad_weight(grad, *sampling, *layout, needs_bias, *ctx.window)
    elif needs_bias:
        by_bias = torch.sum(grad, (0, 2, 3))
    gradients = zip((*by_sampling, by_weight, by_bias), needs, strict=True)
    return *(value if is_needed else None for value, is_needed in gradients), *_NO_WINDOW_GRADIENTS


_NO_GRADIENT = no_gradient("deform_conv2d has no second derivatives")

deform_conv = define(
    f"deform_conv({_SAMPLING}, Tensor weight, Tensor? bias, {_WINDOW}) -> Tensor",
    _deform_conv,
    _deform_conv_fake,
    _save,
    _backward,
    per_sample=3,
)
grad_input = define(
    f"deform_conv_grad_input(Tensor grad_output, {_SAMPLING}, Tensor weight, bool channels_last, "
    f"{_WINDOW}) -> (Tensor, Tensor, Tensor)",
    _grad_input,
    _grad_input_fake,
    *_NO_GRADIENT,
    per_sample=4,
)
grad_weight = define(
    f"deform_conv_grad_weight(Tensor grad_output, {_SAMPLING}, SymInt[] weight_shape, "
    f"bool channels_last, bool bias, {_WINDOW}) -> (Tensor, Tensor)",
    _grad_weight,
    _grad_weight_fake,
    *_NO_GRADIENT,
    per_sample=0,
)
