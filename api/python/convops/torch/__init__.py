"""The convolutions and pooling of torch.nn.functional, computed by libconvops.

They are operators of torch.library, so autograd, autocast, torch.func and torch.compile work. What
is not supported raises: nothing falls back to PyTorch's kernels.
"""

from convops.torch import nn
from convops.torch._convert import convert, revert
from convops.torch._functional.conv import (
    causal_conv1d,
    conv1d,
    conv2d,
    conv3d,
    conv_transpose1d,
    conv_transpose2d,
    conv_transpose3d,
)
from convops.torch._functional.deform_conv import deform_conv2d
from convops.torch._functional.lp_pool import lp_pool1d, lp_pool2d, lp_pool3d
from convops.torch._functional.pool import (
    adaptive_avg_pool1d,
    adaptive_avg_pool2d,
    adaptive_avg_pool3d,
    adaptive_max_pool1d,
    adaptive_max_pool2d,
    adaptive_max_pool3d,
    avg_pool1d,
    avg_pool2d,
    avg_pool3d,
    max_pool1d,
    max_pool2d,
    max_pool3d,
)
from convops.torch._functional.scaled import scaled_avg_pool, scaled_conv
from convops.torch._functional.unpool import max_unpool1d, max_unpool2d, max_unpool3d
from convops.torch._operators import flops  # noqa: F401 (importing flops registers its formulas)
from convops.torch._operators.math import set_math
from convops.torch._shapes import problems, write_problems
from convops.torch._thread_pool import share_threads as _share_threads
from convops.torch._weights.packing import constant_weights

_share_threads()

__all__ = [
    "adaptive_avg_pool1d",
    "adaptive_avg_pool2d",
    "adaptive_avg_pool3d",
    "adaptive_max_pool1d",
    "adaptive_max_pool2d",
    "adaptive_max_pool3d",
    "avg_pool1d",
    "avg_pool2d",
    "avg_pool3d",
    "causal_conv1d",
    "constant_weights",
    "conv1d",
    "conv2d",
    "conv3d",
    "conv_transpose1d",
    "conv_transpose2d",
    "conv_transpose3d",
    "convert",
    "deform_conv2d",
    "lp_pool1d",
    "lp_pool2d",
    "lp_pool3d",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
    "max_unpool1d",
    "max_unpool2d",
    "max_unpool3d",
    "nn",
    "problems",
    "revert",
    "scaled_avg_pool",
    "scaled_conv",
    "set_math",
    "write_problems",
]
