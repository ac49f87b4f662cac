"""The convolutions of torch.nn.functional."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from convops._errors import InvalidError
from convops.torch._functional.arguments import (
    Sizes,
    autocasts,
    is_batched,
    non_negative_padding,
    per_dimension,
)
from convops.torch._operators import conv as conv_operators
from convops.torch._operators.registry import needs_gradient
from convops.torch._weights.packing import cast_weights


def _apply(rank: int, input: Tensor, weight: Tensor, bias: Tensor | None, *window: Any) -> Tensor:
    device = "cpu" if input.is_cpu else "cuda" if input.is_cuda else None
    if device and torch.is_autocast_enabled(device):
        dtype = torch.get_autocast_dtype(device)
        input = input.to(dtype) if autocasts(input) else input
        weight = cast_weights(weight, dtype) if autocasts(weight) else weight
        bias = bias.to(dtype) if bias is not None and autocasts(bias) else bias
    batched = is_batched(input, rank)
    output: Tensor = conv_operators.conv(input if batched else input[None], weight, bias, *window)
    return output if batched else output.squeeze(0)


def named_padding(
    padding: str, weight: Tensor, stride: Sequence[int], dilation: Sequence[int]
) -> tuple[Sequence[int], Sequence[int]]:
    if padding == "valid":
        return (0,) * len(stride), (0,) * len(stride)
    if padding != "same":
        raise InvalidError(f'padding ("{padding}") must be "same", "valid" or numbers')
    if max(stride) != 1:
        raise InvalidError(f'stride ({stride}) must be 1 with padding "same"')
    totals = [d * (k - 1) for d, k in zip(dilation, weight.shape[2:], strict=False)]
    return tuple(t // 2 for t in totals), tuple(t - t // 2 for t in totals)


def conv(
    rank: int,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sizes,
    padding: Sizes | str,
    dilation: Sizes,
    groups: int,
) -> Tensor:
    stride = per_dimension(stride, rank, "stride")
    dilation = per_dimension(dilation, rank, "dilation")
    if isinstance(padding, str):
        pad, pad_end = named_padding(padding, weight, stride, dilation)
        if pad != pad_end and needs_gradient((input, weight, bias)):
            input = input.clone()  # PyTorch saves a padded copy, so the caller may write to `input`
    else:
        pad = pad_end = non_negative_padding(padding, rank)
    zeros = (0,) * rank
    return _apply(rank, input, weight, bias, stride, pad, pad_end, dilation, zeros, groups, False)


def conv_transpose(
    rank: int,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sizes,
    padding: Sizes,
    output_padding: Sizes,
    groups: int,
    dilation: Sizes,
) -> Tensor:
    stride = per_dimension(stride, rank, "stride")
    dilation = per_dimension(dilation, rank, "dilation")
    pad = non_negative_padding(padding, rank)
    extra = per_dimension(output_padding, rank, "output_padding")
    if any(e > 0 and e >= max(s, d) for e, s, d in zip(extra, stride, dilation, strict=True)):
        raise InvalidError(
            f"output_padding ({output_padding}) must be less than stride ({stride}) or "
            f"dilation ({dilation})"
        )
    return _apply(rank, input, weight, bias, stride, pad, pad, dilation, extra, groups, True)


def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """As torch.nn.functional.conv1d."""
    return conv(1, input, weight, bias, stride, padding, dilation, groups)


def causal_conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    past: Tensor | None = None,
    dilation: int = 1,
    groups: int = 1,
) -> tuple[Tensor, Tensor]:
    """Convolves the next samples (N, C, length) of a stream, each with those before it.

    Returns as many results, and the `past` of the next call: the last dilation * (kernel - 1)
    samples. A stream starts from zeros.
    """
    if input.dim() != 3:
        raise InvalidError(f"the shape of input {tuple(input.shape)} must be (N, C, length)")
    shape = (*input.shape[:2], dilation * (weight.shape[-1] - 1))
    if past is not None and past.shape != shape:
        raise InvalidError(f"the shape of past {tuple(past.shape)} must be {shape}")
    joined = torch.cat([input.new_zeros(shape) if past is None else past, input], dim=2)
    output = conv(1, joined, weight, bias, 1, 0, dilation, groups)
    return output, joined[:, :, input.shape[2] :].clone()


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """As torch.nn.functional.conv2d."""
    return conv(2, input, weight, bias, stride, padding, dilation, groups)


def conv3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """As torch.nn.functional.conv3d."""
    return conv(3, input, weight, bias, stride, padding, dilation, groups)


def conv_transpose1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Tensor:
    """As torch.nn.functional.conv_transpose1d."""
    return conv_transpose(1, input, weight, bias, stride, padding, output_padding, groups, dilation)


def conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Tensor:
    """As torch.nn.functional.conv_transpose2d."""
    return conv_transpose(2, input, weight, bias, stride, padding, output_padding, groups, dilation)


def conv_transpose3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Tensor:
    """As torch.nn.functional.conv_transpose3d."""
    return conv_transpose(3, input, weight, bias, stride, padding, output_padding, groups, dilation)
