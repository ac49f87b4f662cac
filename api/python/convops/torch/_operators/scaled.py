"""torch.ops.convops.scaled_conv and scaled_pool: the forward operators on fp8, with scales."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from convops._binding.library import BIAS, INPUT, OUTPUT_SCALE, SCALE, WEIGHTS
from convops._binding.problem import Operand, ProblemKeysFn
from convops.torch._operators import conv, pool
from convops.torch._operators.launch import DTYPES, launch
from convops.torch._operators.registry import define, no_gradient

_SCALING = "Tensor scale, Tensor? output_scale, ScalarType output_dtype"


def _keys(arguments: Sequence[Any], operands: Sequence[Operand]) -> dict[str, Any]:
    layer_keys, is_per_tensor, output_dtype, *window = arguments
    scale = "per_tensor" if is_per_tensor else "per_channel"
    return {**layer_keys(window, operands), "scale": scale, "output_dtype": DTYPES[output_dtype]}


def _launch(
    layer_keys: ProblemKeysFn,
    tensors: dict[int, Tensor],
    scale: Tensor,
    output_scale: Tensor | None,
    *rest: Any,
) -> Any:
    arguments = layer_keys, scale.numel() == 1, *rest
    scales = {SCALE: scale, OUTPUT_SCALE: output_scale}
    return launch(_keys, arguments, tensors, may_pack=WEIGHTS in tensors, scales=scales)[0]


def _conv(input: Tensor, weight: Tensor, bias: Tensor | None, *rest: Any) -> Any:
    tensors = {INPUT: input, WEIGHTS: weight}
    if bias is not None:
        tensors[BIAS] = bias
    _scale, _output_scale, _output_dtype, *window = rest
    return _launch(conv.forward_keys(input, weight, window), tensors, *rest)


def _conv_fake(input: Tensor, weight: Tensor, bias: Tensor | None, *rest: Any) -> Tensor:
    _scale, _output_scale, output_dtype, *window = rest
    return torch.empty_like(conv.conv_fake(input, weight, bias, *window), dtype=output_dtype)


def _pool(input: Tensor, *rest: Any) -> Any:
    return _launch(pool.pool_keys, {INPUT: input}, *rest)


def _pool_fake(input: Tensor, *rest: Any) -> Tensor:
    _scale, _output_scale, output_dtype, *window = rest
    return torch.empty_like(pool.pool_fake(input, *window), dtype=output_dtype)


_NO_GRADIENT = no_gradient("the operations on fp8 are forward only")

scaled_conv = define(
    f"scaled_conv(Tensor input, Tensor weight, Tensor? bias, {_SCALING}, {conv.WINDOW}) -> Tensor",
    _conv,
    _conv_fake,
    *_NO_GRADIENT,
    per_sample=1,
)
scaled_pool = define(
    f"scaled_pool(Tensor input, {_SCALING}, {pool.WINDOW}) -> Tensor",
    _pool,
    _pool_fake,
    *_NO_GRADIENT,
    per_sample=1,
)
