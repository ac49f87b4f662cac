"""Convolutions and their gradients. A gradient takes the keywords of its forward operation."""

from collections.abc import Sequence

from typing_extensions import Unpack

from convops._arrays.execute import execute
from convops._arrays.options import Array, ConvOptions, ConvTransposeOptions
from convops._binding.library import BIAS, GRAD_OUTPUT, INPUT, WEIGHTS


def conv(
    input: Array, weights: Array, bias: Array | None = None, **options: Unpack[ConvOptions]
) -> Array:
    """Convolves input (N, C, spatial) with weights (out, C / groups, kernel).

    The window is set by stride, dilation, pad, pad_end, pad_mode, pad_with and groups. The result
    is activation(alpha * sum + bias + beta * addend), in `out` if that is given, else in the
    input's layout. The activation "prelu" takes `slopes`.

    An input of uint8 or int8 is quantized: the keywords scale, input_zero_point,
    weights_zero_point, output_scale, output_zero_point, addend_scale and addend_zero_point then
    take the place of alpha and beta, and output_dtype may ask for int32 sums or floats. An input
    of fp8 takes the same, without the zero points.
    """
    keys = {"op": "conv", "direction": "fwd"}
    return execute(keys, {INPUT: input, WEIGHTS: weights, BIAS: bias}, options, ConvOptions)


def conv_grad_input(
    grad_output: Array, weights: Array, input_shape: Sequence[int], **options: Unpack[ConvOptions]
) -> Array:
    """The gradient of `conv` by its input."""
    keys = {"op": "conv", "direction": "bwd_data", "input": tuple(input_shape)}
    return execute(keys, {GRAD_OUTPUT: grad_output, WEIGHTS: weights}, options, ConvOptions)


def conv_grad_weights(
    grad_output: Array,
    input: Array,
    weights_shape: Sequence[int],
    *,
    bias: bool = False,
    **options: Unpack[ConvOptions],
) -> Array:
    """The gradient of `conv` by its weights; with `bias`, also that by the bias."""
    keys = {"op": "conv", "direction": "bwd_weight", "weights": tuple(weights_shape), "bias": bias}
    return execute(keys, {GRAD_OUTPUT: grad_output, INPUT: input}, options, ConvOptions)


def conv_transpose(
    input: Array, weights: Array, bias: Array | None = None, **options: Unpack[ConvTransposeOptions]
) -> Array:
    """The transposed convolution of input (N, C, spatial) with weights (C, out / groups, kernel).

    It takes the keywords of `conv` but pad_with, and output_padding.
    """
    keys = {"op": "conv_transpose", "direction": "fwd"}
    arrays = {INPUT: input, WEIGHTS: weights, BIAS: bias}
    return execute(keys, arrays, options, ConvTransposeOptions)


def conv_transpose_grad_input(
    grad_output: Array,
    weights: Array,
    input_shape: Sequence[int],
    **options: Unpack[ConvTransposeOptions],
) -> Array:
    """The gradient of `conv_transpose` by its input."""
    keys = {"op": "conv_transpose", "direction": "bwd_data", "input": tuple(input_shape)}
    arrays = {GRAD_OUTPUT: grad_output, WEIGHTS: weights}
    return execute(keys, arrays, options, ConvTransposeOptions)


def conv_transpose_grad_weights(
    grad_output: Array,
    input: Array,
    weights_shape: Sequence[int],
    *,
    bias: bool = False,
    **options: Unpack[ConvTransposeOptions],
) -> Array:
    """The gradient of `conv_transpose` by its weights; with `bias`, also that by the bias."""
    shape = tuple(weights_shape)
    keys = {"op": "conv_transpose", "direction": "bwd_weight", "weights": shape, "bias": bias}
    return execute(keys, {GRAD_OUTPUT: grad_output, INPUT: input}, options, ConvTransposeOptions)
