"""Convolution and average pooling on fp8, with scales. The input's rank gives theirs."""

from typing import Any

import torch
from torch import Tensor

from convops._errors import InvalidError, UnsupportedError
from convops.torch._functional.arguments import Sizes, non_negative_padding, per_dimension
from convops.torch._functional.pool import pool_window
from convops.torch._operators import scaled as scaled_operators
from convops.torch._operators.launch import FP8_DTYPES

Scale = float | Tensor

_OUTPUT_DTYPES = (*FP8_DTYPES, torch.float32, torch.float16, torch.bfloat16)


def _spatial_rank(input: Tensor) -> int:
    if input.dtype not in FP8_DTYPES:
        raise UnsupportedError(
            f"the dtype of input ({input.dtype}) must be float8_e4m3fn or float8_e5m2"
        )
    if not 3 <= input.dim() <= 5:
        raise InvalidError(
            f"the shape of input {tuple(input.shape)} must hold the batch, the channels and 1 to 3 "
            "spatial sizes"
        )
    return input.dim() - 2


def _scaling(
    input: Tensor, scale: Scale, output_scale: Scale | None, output_dtype: torch.dtype | None
) -> tuple[Any, ...]:
    def as_tensor(value: Scale | None) -> Tensor | None:
        if value is None or isinstance(value, Tensor):
            return value
        return torch.full((), value, dtype=torch.float32, device=input.device)

    output_dtype = output_dtype or input.dtype
    if output_dtype not in _OUTPUT_DTYPES:
        raise UnsupportedError(
            f"output_dtype ({output_dtype}) must be fp8, float32, float16 or bfloat16"
        )
    if output_scale is not None and output_dtype not in FP8_DTYPES:
        raise InvalidError(f"output_scale applies to an output of fp8, not of {output_dtype}")
    return as_tensor(scale), as_tensor(output_scale), output_dtype


def scaled_conv(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    *,
    scale: Scale,
    output_scale: Scale | None = None,
    output_dtype: torch.dtype | None = None,
    transposed: bool = False,
    output_padding: Sizes = 0,
) -> Tensor:
    """sum * scale + bias, of an input and a weight in fp8, with sums in float32.

    `scale` is the product of their two scales: one value, or one for each output channel. An
    output of fp8, which is the default, is multiplied by `output_scale`, and saturates.
    """
    rank = _spatial_rank(input)
    pad = non_negative_padding(padding, rank)
    output: Tensor = scaled_operators.scaled_conv(
        input,
        weight,
        bias,
        *_scaling(input, scale, output_scale, output_dtype),
        per_dimension(stride, rank, "stride"),
        pad,
        pad,
        per_dimension(dilation, rank, "dilation"),
        per_dimension(output_padding, rank, "output_padding"),
        groups,
        transposed,
    )
    return output


def scaled_avg_pool(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    *,
    scale: Scale,
    output_scale: Scale | None = None,
    output_dtype: torch.dtype | None = None,
) -> Tensor:
    """mean * scale, of an input in fp8. The keywords are those of `scaled_conv`."""
    window = pool_window(_spatial_rank(input), kernel_size, stride, padding, 1)
    scaling = _scaling(input, scale, output_scale, output_dtype)
    output: Tensor = scaled_operators.scaled_pool(
        input, *scaling, "avg_pool", *window, ceil_mode, count_include_pad, None
    )
    return output
