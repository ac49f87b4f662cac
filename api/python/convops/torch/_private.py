"""The private names of PyTorch that the layers use. They also work without them."""

import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad


def _find_is_observed() -> Callable[[], bool]:
    try:
        thread_keys = torch._C._dispatch_tls_local_include_set
        is_profiled = torch._C._autograd._profiler_enabled
        keys = torch._C.DispatchKeySet(torch._C.DispatchKey.BackendSelect)
        ordinary = keys.add(torch._C.DispatchKey.ADInplaceOrView).raw_repr()
    except AttributeError:
        return lambda: True
    # Dispatch modes, torch.func, vmap and the JIT's tracer each add a key of their own.
    return lambda: bool(thread_keys().raw_repr() & ~ordinary or is_profiled())


# Whether anything may be tracing, transforming or profiling this thread's operators.
is_observed = _find_is_observed()

# How many in-place operations a tensor has seen, if it `has_version`.
version: Callable[[Tensor], int] = operator.attrgetter("_version")


def has_version(tensor: Tensor) -> bool:
    return not tensor.is_inference() and hasattr(tensor, "_version")


def may_have_tangents() -> bool:
    """Whether a level of forward-mode differentiation is open."""
    return getattr(forward_ad, "_current_level", 0) >= 0


def keeps_channels_last_3d(input: Tensor, weight: Tensor, *window: Any) -> bool:
    """Whether PyTorch's own 3-D convolution would give channels-last: only some kernels do.

    `window` is the stride, padding, dilation, `transposed`, output padding and groups.
    """
    try:
        kernel = torch._C._select_conv_backend(input, weight, None, *window)
        memory_format = torch._C._conv_determine_backend_memory_format(input, weight, kernel)
    except (AttributeError, RuntimeError):  # the library names what is wrong with the arguments
        return True
    return memory_format == torch.channels_last_3d
