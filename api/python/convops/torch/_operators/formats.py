"""PyTorch's memory formats."""

from collections.abc import Sequence

import torch
from torch import Tensor

from convops._binding.problem import is_channels_last


def is_channels_last_format(shape: Sequence[int], strides: Sequence[int]) -> bool:
    """PyTorch has that memory format for 2-D and 3-D data alone."""
    return len(shape) > 3 and is_channels_last(shape, strides)


def has_channels_last_format(tensor: Tensor) -> bool:
    return is_channels_last_format(tensor.shape, tensor.stride())


def empty(like: Tensor, shape: Sequence[int], channels_last: bool) -> Tensor:
    """A result as the library would lay it out."""
    if channels_last and len(shape) == 3:
        return like.new_empty(shape[0], shape[2], shape[1]).transpose(1, 2)
    memory_format = torch.contiguous_format
    if channels_last:
        memory_format = torch.channels_last if len(shape) == 4 else torch.channels_last_3d
    return torch.empty(shape, dtype=like.dtype, device=like.device, memory_format=memory_format)
