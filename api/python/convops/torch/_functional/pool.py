"""The pooling of torch.nn.functional. A maximum returns a pair when asked for its indices."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from convops._errors import InvalidError
from convops.torch._functional.arguments import (
    Sizes,
    is_batched,
    non_negative_padding,
    per_dimension,
)
from convops.torch._operators.pool import pool, pool_with_indices

OutputSize = int | Sequence[int | None] | None


def _apply(rank: int, input: Tensor, return_indices: bool, op: str, *window: Any) -> Any:
    # These are the cases that PyTorch's own autocast widens.
    widens = rank == 3 and input.is_cpu and not (op == "max_pool" and return_indices)
    if widens and input.dtype in (torch.float16, torch.bfloat16):
        input = input.float() if torch.is_autocast_enabled("cpu") else input
    batched = is_batched(input, rank)
    input = input if batched else input[None]
    if return_indices or ("max" in op and input.requires_grad and torch.is_grad_enabled()):
        output, indices = pool_with_indices(input, op, *window)
        if return_indices:
            return (output, indices) if batched else (output.squeeze(0), indices.squeeze(0))
    else:
        output = pool(input, op, *window)
    return output if batched else output.squeeze(0)


def pool_window(
    rank: int, kernel_size: Sizes, stride: Sizes | None, padding: Sizes, dilation: Sizes
) -> tuple[Sequence[int], ...]:
    kernel = per_dimension(kernel_size, rank, "kernel_size")
    pad = non_negative_padding(padding, rank)
    if any(p > 0 and 2 * p > k for p, k in zip(pad, kernel, strict=True)):
        raise InvalidError(
            f"padding ({padding}) must be at most half of kernel_size ({kernel_size})"
        )
    has_stride = len(stride) > 0 if isinstance(stride, (tuple, list)) else stride is not None
    stride = per_dimension(stride, rank, "stride") if has_stride else kernel
    return kernel, stride, pad, per_dimension(dilation, rank, "dilation")


def max_pool(
    rank: int,
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: Sizes,
    dilation: Sizes,
    ceil_mode: bool,
    return_indices: bool,
) -> Any:
    window = pool_window(rank, kernel_size, stride, padding, dilation)
    return _apply(rank, input, return_indices, "max_pool", *window, ceil_mode, True, None)


def avg_pool(
    rank: int,
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: Sizes,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor: int | None,
) -> Tensor:
    window = (
        *pool_window(rank, kernel_size, stride, padding, 1),
        ceil_mode,
        count_include_pad,
        divisor,
    )
    output: Tensor = _apply(rank, input, False, "avg_pool", *window)
    return output


def _adaptive(op: str, rank: int, input: Tensor, size: OutputSize, return_indices: bool) -> Any:
    wanted = (None,) * rank if size is None else per_dimension(size, rank, "output_size")
    sizes = [i if o is None else o for o, i in zip(wanted, input.shape[-rank:], strict=False)]
    return _apply(rank, input, return_indices, op, tuple(sizes), (), (), (), False, True, None)


def adaptive_max_pool(rank: int, input: Tensor, size: OutputSize, return_indices: bool) -> Any:
    return _adaptive("adaptive_max_pool", rank, input, size, return_indices)


def adaptive_avg_pool(rank: int, input: Tensor, size: OutputSize) -> Tensor:
    output: Tensor = _adaptive("adaptive_avg_pool", rank, input, size, False)
    return output


def max_pool1d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """As torch.nn.functional.max_pool1d."""
    return max_pool(1, input, kernel_size, stride, padding, dilation, ceil_mode, return_indices)


def max_pool2d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """As torch.nn.functional.max_pool2d."""
    return max_pool(2, input, kernel_size, stride, padding, dilation, ceil_mode, return_indices)


def max_pool3d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """As torch.nn.functional.max_pool3d."""
    return max_pool(3, input, kernel_size, stride, padding, dilation, ceil_mode, return_indices)


def avg_pool1d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """As torch.nn.functional.avg_pool1d."""
    return avg_pool(1, input, kernel_size, stride, padding, ceil_mode, count_include_pad, None)


def avg_pool2d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """As torch.nn.functional.avg_pool2d."""
    return avg_pool(
        2, input, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override
    )


def avg_pool3d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """As torch.nn.functional.avg_pool3d."""
    return avg_pool(
        3, input, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override
    )


def adaptive_max_pool1d(
    input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Any:
    """As torch.nn.functional.adaptive_max_pool1d."""
    return adaptive_max_pool(1, input, output_size, return_indices)


def adaptive_max_pool2d(
    input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Any:
    """As torch.nn.functional.adaptive_max_pool2d."""
    return adaptive_max_pool(2, input, output_size, return_indices)


def adaptive_max_pool3d(
    input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Any:
    """As torch.nn.functional.adaptive_max_pool3d."""
    return adaptive_max_pool(3, input, output_size, return_indices)


def adaptive_avg_pool1d(input: Tensor, output_size: OutputSize) -> Tensor:
    """As torch.nn.functional.adaptive_avg_pool1d."""
    return adaptive_avg_pool(1, input, output_size)


def adaptive_avg_pool2d(input: Tensor, output_size: OutputSize) -> Tensor:
    """As torch.nn.functional.adaptive_avg_pool2d."""
    return adaptive_avg_pool(2, input, output_size)


def adaptive_avg_pool3d(input: Tensor, output_size: OutputSize) -> Tensor:
    """As torch.nn.functional.adaptive_avg_pool3d."""
    return adaptive_avg_pool(3, input, output_size)
