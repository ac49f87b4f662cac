"""The Lp pooling of torch.nn.functional."""

import math

import torch
from torch import Tensor

from convops._errors import InvalidError
from convops.torch._functional.arguments import Sizes, is_batched, widened
from convops.torch._functional.pool import avg_pool, max_pool, pool_window
from convops.torch._operators import lp_pool as lp_operators


def lp_pool(
    rank: int,
    input: Tensor,
    norm_type: float | Tensor,
    kernel_size: Sizes,
    stride: Sizes | None,
    ceil_mode: bool,
) -> Tensor:
    kernel, stride, *_ = pool_window(rank, kernel_size, stride, 0, 1)
    if isinstance(norm_type, Tensor):  # it may be learned
        mean = avg_pool(rank, input.pow(norm_type), kernel, stride, 0, ceil_mode, True, None)
        total = torch.sign(mean) * mean.abs().relu() * math.prod(kernel)
        return torch.pow(total, 1 / norm_type)
    if norm_type == 0:
        raise InvalidError("norm_type must not be 0")
    if abs(norm_type) == math.inf:
        sign = 1 if norm_type > 0 else -1
        largest = max_pool(rank, sign * input.abs(), kernel, stride, 0, 1, ceil_mode, False)
        return torch.mul(largest, sign)
    if rank == 3 or not input.is_cpu:  # these are the cases that PyTorch's own autocast widens
        input = widened(input)
    batched = is_batched(input, rank)
    window = float(norm_type), kernel, stride, ceil_mode
    output: Tensor = lp_operators.lp_pool(input if batched else input[None], *window)
    return output if batched else output.squeeze(0)


def lp_pool1d(
    input: Tensor,
    norm_type: float | Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    """As torch.nn.functional.lp_pool1d."""
    return lp_pool(1, input, norm_type, kernel_size, stride, ceil_mode)


def lp_pool2d(
    input: Tensor,
    norm_type: float | Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    """As torch.nn.functional.lp_pool2d."""
    return lp_pool(2, input, norm_type, kernel_size, stride, ceil_mode)


def lp_pool3d(
    input: Tensor,
    norm_type: float | Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    """As torch.nn.functional.lp_pool3d."""
    return lp_pool(3, input, norm_type, kernel_size, stride, ceil_mode)
