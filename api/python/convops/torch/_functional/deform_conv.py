"""The deformable convolution of torchvision.ops."""

from typing import Any

from torch import Tensor

from convops._errors import InvalidError
from convops.torch._functional.arguments import Sizes, non_negative_padding, per_dimension, widened
from convops.torch._operators.deform_conv import deform_conv


def deform_conv2d(
    input: Tensor,
    offset: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = (1, 1),
    padding: Sizes = (0, 0),
    dilation: Sizes = (1, 1),
    mask: Tensor | None = None,
) -> Tensor:
    """As torchvision.ops.deform_conv2d. Its gradients are the same on every run."""
    for name, tensor in (("input", input), ("offset", offset), ("weight", weight)):
        if tensor.dim() != 4:
            raise InvalidError(f"the shape of {name} {tuple(tensor.shape)} must have rank 4")
    if weight.shape[1] == 0 or input.shape[1] % weight.shape[1] != 0:
        raise InvalidError(
            f"the channels of input ({input.shape[1]}) must be a multiple of those that weight "
            f"takes ({weight.shape[1]})"
        )
    output: Tensor = deform_conv(
        *[None if t is None else widened(t) for t in (input, offset, mask, weight, bias)],
        per_dimension(stride, 2, "stride"),
        non_negative_padding(padding, 2),
        per_dimension(dilation, 2, "dilation"),
        input.shape[1] // weight.shape[1],
    )
    return output.to(input.dtype)


def is_torchvision_operator(function: object) -> bool:
    """Whether it is torch.ops.torchvision.deform_conv2d, which need not be loaded."""
    is_named_so = getattr(function, "__name__", "").startswith("deform_conv2d")
    return is_named_so and str(function).removesuffix(".default") == "torchvision.deform_conv2d"


def from_torchvision_operator(
    input: Any, weight: Any, offset: Any, mask: Any, bias: Any, *window: Any
) -> tuple[Any, ...]:
    """That operator's arguments, as those of `deform_conv2d`. The shapes give the groups."""
    stride_h, stride_w, pad_h, pad_w, dilation_h, dilation_w, _, _, has_mask = window
    sizes = (stride_h, stride_w), (pad_h, pad_w), (dilation_h, dilation_w)
    return input, offset, weight, bias, *sizes, mask if has_mask else None
