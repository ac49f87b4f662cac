"""Convolution and pooling on NumPy arrays and DLPack tensors.

Operands are used where they lie, in whatever strides they have. Dimensions are in logical order:
(N, C, spatial), and weights as in PyTorch. `convops.torch` has the same operations with autograd.
"""

from convops._arrays.conv import (
    conv,
    conv_grad_input,
    conv_grad_weights,
    conv_transpose,
    conv_transpose_grad_input,
    conv_transpose_grad_weights,
)
from convops._arrays.deform_conv import (
    deform_conv,
    deform_conv_grad_input,
    deform_conv_grad_weights,
)
from convops._arrays.dlpack import Tensor
from convops._arrays.pool import (
    adaptive_avg_pool,
    adaptive_avg_pool_grad,
    adaptive_max_pool,
    adaptive_max_pool_grad,
    avg_pool,
    avg_pool_grad,
    lp_pool,
    lp_pool_grad,
    max_pool,
    max_pool_grad,
    max_unpool,
    max_unpool_grad,
)
from convops._binding.library import devices, library_version
from convops._binding.plan import cache_info, clear_cache
from convops._binding.tuning import Candidate, Ranking, tune
from convops._errors import Error, InvalidError, NoDeviceError, UnsupportedError
from convops._graphs.graph import Graph, GraphTuning
from convops._graphs.plan import GraphPlan, Step

__version__ = library_version()

__all__ = [
    "Candidate",
    "Error",
    "Graph",
    "GraphPlan",
    "GraphTuning",
    "InvalidError",
    "NoDeviceError",
    "Ranking",
    "Step",
    "Tensor",
    "UnsupportedError",
    "adaptive_avg_pool",
    "adaptive_avg_pool_grad",
    "adaptive_max_pool",
    "adaptive_max_pool_grad",
    "avg_pool",
    "avg_pool_grad",
    "cache_info",
    "clear_cache",
    "conv",
    "conv_grad_input",
    "conv_grad_weights",
    "conv_transpose",
    "conv_transpose_grad_input",
    "conv_transpose_grad_weights",
    "deform_conv",
    "deform_conv_grad_input",
    "deform_conv_grad_weights",
    "devices",
    "lp_pool",
    "lp_pool_grad",
    "max_pool",
    "max_pool_grad",
    "max_unpool",
    "max_unpool_grad",
    "tune",
]
