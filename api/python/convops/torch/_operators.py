"""Registering an operator in torch.ops.convops, and calling it.

The dispatcher's round trips through Python take longer than a small layer. So a call on ordinary
tensors that nothing traces, transforms or profiles goes straight to the same kernel and the same
backward formula.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from convops._errors import UnsupportedError

_library = torch.library.Library("convops", "DEF")

_PLAIN_TYPES = (Tensor, torch.nn.Parameter)
# Dispatch modes, torch.func, vmap and the JIT's tracer each add a key of their own to these.
_thread_keys: Callable[[], Any] = torch._C._dispatch_tls_local_include_set
_ORDINARY_KEYS: int = (
    torch._C.DispatchKeySet(torch._C.DispatchKey.BackendSelect)
    .add(torch._C.DispatchKey.ADInplaceOrView)
    .raw_repr()
)


def _refuse_tangents(tensors: Sequence[Tensor | None]) -> None:
    """PyTorch would drop them in silence, and so report a derivative of zero."""
    for tensor in tensors:
        if tensor is not None and forward_ad.unpack_dual(tensor).tangent is not None:
            raise UnsupportedError("convops.torch has no forward-mode differentiation")


def _needs_dispatcher(tensors: Sequence[Any]) -> bool:
    if torch.compiler.is_compiling():
        return True
    for tensor in tensors:
        if tensor is not None and (type(tensor) not in _PLAIN_TYPES or tensor.is_neg()):
            return True
    return bool(
        not (tensors[0].is_cpu or tensors[0].is_cuda)
        or _thread_keys().raw_repr() & ~_ORDINARY_KEYS
        or torch.overrides.has_torch_function_unary(tensors[0])
        or torch._C._autograd._profiler_enabled()
    )


def _with_tuples(arguments: Sequence[Any]) -> list[Any]:
    return [tuple(value) if isinstance(value, list) else value for value in arguments]


def define(
    schema: str,
    kernel: Callable[..., Any],
    fake: Callable[..., Any],
    save: Callable[..., None],
    backward: Callable[..., Any],
) -> Callable[..., Any]:
    """Registers an operator whose tensors come first, and returns a function that calls it.

    That function and `kernel` take tuples where the schema has lists, to be used as keys.
    """
    name = schema.partition("(")[0]
    qualified = f"convops::{name}"
    tensor_count = schema.partition("->")[0].count("Tensor")

    def dispatched(*arguments: Any) -> Any:
        return kernel(*_with_tuples(arguments))

    def set_up(ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        save(ctx, _with_tuples(inputs), output)

    # A result's format depends on its operands' strides, so a compiler must leave those alone.
    tags = (torch.Tag.needs_exact_strides, torch.Tag.pt2_compliant_tag)
    torch.library.define(qualified, schema[len(name) :], lib=_library, tags=tags)
    torch.library.impl(qualified, ("cpu", "cuda"), dispatched, lib=_library)
    torch.library.register_fake(qualified, fake, lib=_library)
    torch.library.register_autograd(qualified, backward, setup_context=set_up, lib=_library)
    operator = getattr(torch.ops.convops, name).default

    def forward(ctx: Any, *arguments: Any) -> Any:
        output = kernel(*arguments)
        save(ctx, arguments, output)
        return output

    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    function: Any = type(
        f"Convops{name.title().replace('_', '')}", (torch.autograd.Function,), methods
    )

    def call(*arguments: Any) -> Any:
        tensors = arguments[:tensor_count]
        if forward_ad._current_level >= 0:
            _refuse_tangents(tensors)
        if _needs_dispatcher(tensors):
            return operator(*arguments)
        if torch.is_grad_enabled() and any(t is not None and t.requires_grad for t in tensors):
            return function.apply(*arguments)
        return kernel(*arguments)

    return call
