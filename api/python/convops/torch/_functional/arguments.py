"""Reading the arguments of torch.nn.functional. torch.compile traces through all of this."""

import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from convops._errors import InvalidError

Sizes = int | Sequence[int]


def per_dimension(value: Any, rank: int, name: str) -> tuple[Any, ...]:
    if not isinstance(value, (tuple, list)):
        return (value if isinstance(value, (int, torch.SymInt)) else operator.index(value),) * rank
    if len(value) == rank:
        return tuple(value)
    if len(value) == 1:
        return (value[0],) * rank
    raise InvalidError(f"{name} ({value}) must have one value, or {rank}")


def non_negative_padding(value: Any, rank: int) -> tuple[int, ...]:
    padding = per_dimension(value, rank, "padding")
    if min(padding) < 0:
        raise InvalidError(f"padding ({value}) must not be negative")
    return padding


def autocasts(tensor: Tensor) -> bool:
    """Whether autocast may change its type."""
    return tensor.is_floating_point() and tensor.dtype != torch.float64


def is_autocast_enabled(input: Tensor) -> bool:
    return (input.is_cpu or input.is_cuda) and torch.is_autocast_enabled(input.device.type)


def widened(tensor: Tensor) -> Tensor:
    """As autocast passes it to an operation that it runs in float32."""
    return tensor.float() if is_autocast_enabled(tensor) and autocasts(tensor) else tensor


def is_batched(input: Tensor, rank: int) -> bool:
    dims = input.dim()
    if dims != rank + 2 and dims != rank + 1:
        raise InvalidError(
            f"the shape of input {tuple(input.shape)} must have rank {rank + 2}, "
            f"or {rank + 1} without a batch"
        )
    return dims == rank + 2
