"""The convolutions' operation counts, for torch.utils.flop_counter. It counts no pooling."""

import math
from collections.abc import Sequence

import torch
from torch.utils.flop_counter import register_flop_formula

from convops.torch._operators import conv, deform_conv, scaled  # noqa: F401 (they define them)

_Shape = Sequence[int]


def _flops(input: _Shape, weight: _Shape, output: _Shape, transposed: object) -> int:
    """In every direction, each weight is multiplied and added once for each window."""
    windows = input if transposed else output
    return 2 * windows[0] * math.prod(windows[2:]) * math.prod(weight)


def _conv(input: _Shape, weight: _Shape, *rest: object, out_shape: _Shape) -> int:
    return _flops(input, weight, out_shape, transposed=rest[-1])


def _grad_input(grad: _Shape, weight: _Shape, *rest: object, out_shape: _Shape) -> int:
    return _flops(out_shape, weight, grad, transposed=rest[-1])


def _grad_weight(grad: _Shape, input: _Shape, *rest: object, out_shape: Sequence[_Shape]) -> int:
    return _flops(input, out_shape[0], grad, transposed=rest[-1])


def _deform_conv(
    input: _Shape, offset: _Shape, mask: object, weight: _Shape, *rest: object, out_shape: _Shape
) -> int:
    return _flops(input, weight, out_shape, transposed=False)


def _deform_conv_grad(
    grad: _Shape,
    input: _Shape,
    offset: _Shape,
    mask: object,
    weight: _Shape,
    *_: object,
    **__: object,
) -> int:
    return _flops(input, weight, grad, transposed=False)


_ops = torch.ops.convops
register_flop_formula([_ops.conv, _ops.scaled_conv])(_conv)
register_flop_formula(_ops.deform_conv)(_deform_conv)
register_flop_formula([_ops.deform_conv_grad_input, _ops.deform_conv_grad_weight])(
    _deform_conv_grad
)
register_flop_formula(_ops.conv_grad_input)(_grad_input)
register_flop_formula(_ops.conv_grad_weight)(_grad_weight)
