"""The unpooling of torch.nn.functional."""

from collections.abc import Sequence

from torch import Tensor

from convops._errors import InvalidError
from convops.torch._functional.arguments import Sizes, is_batched, per_dimension, widened
from convops.torch._operators import unpool as unpool_operators


def _checked_size(
    output_size: Sequence[int], usual: Sequence[int], stride: Sequence[int]
) -> Sequence[int]:
    rank = len(usual)
    if len(output_size) not in (rank, rank + 2):
        raise InvalidError(f"output_size ({output_size}) must have {rank} or {rank + 2} values")
    for size, middle, step in zip(output_size[-rank:], usual, stride, strict=True):
        if not middle - step < size < middle + step:
            raise InvalidError(
                f"{size} in output_size must be from {middle - step + 1} to {middle + step - 1}"
            )
    return output_size[-rank:]


def max_unpool(
    rank: int,
    input: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: Sizes,
    output_size: Sequence[int] | None,
) -> Tensor:
    batched = is_batched(input, rank)
    kernel = per_dimension(kernel_size, rank, "kernel_size")
    stride = kernel if stride is None else per_dimension(stride, rank, "stride")
    pad = per_dimension(padding, rank, "padding")
    axes = zip(input.shape[-rank:], kernel, stride, pad, strict=True)
    size: Sequence[int] = [(i - 1) * s + k - 2 * p for i, k, s, p in axes]
    if output_size is not None:
        size = _checked_size(output_size, size, stride)
    if input.is_cpu:
        input = widened(input)
    if not batched:
        input, indices = input[None], indices[None]
    output: Tensor = unpool_operators.max_unpool(input, indices, tuple(size))
    return output if batched else output.squeeze(0)


def max_unpool1d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """As torch.nn.functional.max_unpool1d."""
    return max_unpool(1, input, indices, kernel_size, stride, padding, output_size)


def max_unpool2d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """As torch.nn.functional.max_unpool2d."""
    return max_unpool(2, input, indices, kernel_size, stride, padding, output_size)


def max_unpool3d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """As torch.nn.functional.max_unpool3d."""
    return max_unpool(3, input, indices, kernel_size, stride, padding, output_size)
