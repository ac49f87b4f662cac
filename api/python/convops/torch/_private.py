"""The private names of PyTorch that make calls cheaper. The package also works without them."""

import operator
from collections.abc import Callable

import torch
from torch import Tensor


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
