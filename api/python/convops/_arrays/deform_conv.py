"""Deformable convolution and its gradients, which take the keywords of the forward operation."""

from collections.abc import Sequence

from typing_extensions import Unpack

from convops._arrays.execute import execute
from convops._arrays.options import Array, GroupedOptions
from convops._binding.library import BIAS, GRAD_OUTPUT, INPUT, MASK, OFFSETS, WEIGHTS


def deform_conv(
    input: Array,
    weights: Array,
    offsets: Array,
    bias: Array | None = None,
    mask: Array | None = None,
    **options: Unpack[GroupedOptions],
) -> Array:
    """A 2-D `conv` whose taps are moved by `offsets`, sampled bilinearly and scaled by `mask`.

    Both have the output's pixels. For each offset group and tap, `mask` has one channel, and
    `offsets` two: rows, then columns. It takes the keywords of `conv` but pad_with.
    """
    arrays = {INPUT: input, WEIGHTS: weights, OFFSETS: offsets, BIAS: bias, MASK: mask}
    return execute({"op": "deform_conv", "direction": "fwd"}, arrays, options, GroupedOptions)


def deform_conv_grad_input(
    grad_output: Array,
    input: Array,
    weights: Array,
    offsets: Array,
    mask: Array | None = None,
    **options: Unpack[GroupedOptions],
) -> Array:
    """The gradients of `deform_conv` by its input, its offsets and any mask."""
    keys = {"op": "deform_conv", "direction": "bwd_data"}
    arrays = {GRAD_OUTPUT: grad_output, INPUT: input, WEIGHTS: weights, OFFSETS: offsets}
    return execute(keys, {**arrays, MASK: mask}, options, GroupedOptions)


def deform_conv_grad_weights(
    grad_output: Array,
    input: Array,
    weights_shape: Sequence[int],
    offsets: Array,
    mask: Array | None = None,
    *,
    bias: bool = False,
    **options: Unpack[GroupedOptions],
) -> Array:
    """The gradient of `deform_conv` by its weights; with `bias`, also that by the bias."""
    shape = tuple(weights_shape)
    keys = {"op": "deform_conv", "direction": "bwd_weight", "weights": shape, "bias": bias}
    arrays = {GRAD_OUTPUT: grad_output, INPUT: input, OFFSETS: offsets, MASK: mask}
    return execute(keys, arrays, options, GroupedOptions)
