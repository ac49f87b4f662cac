"""The convolutions' operation counts, for torch.utils.flop_counter. It counts no pooling."""

import math
from collections.abc import Sequence

import torch
from torch.utils.flop_counter import register_flop_formula

from convops.torch._operators import conv  # noqa: F401 (it defines the operators)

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


register_flop_formula(torch.ops.convops.conv)(_conv)
register_flop_formula(torch.ops.convops.conv_grad_input)(_grad_input)
register_flop_formula(torch.ops.convops.conv_grad_weight)(_grad_weight)
