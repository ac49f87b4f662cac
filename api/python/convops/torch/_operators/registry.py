"""Registering an operator in torch.ops.convops, and calling it.

The dispatcher's round trips through Python take longer than a small layer. So a call on ordinary
tensors that nothing traces, transforms or profiles goes straight to the same kernel and the same
backward formula.
"""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.autograd import forward_ad

from convops._errors import InvalidError, UnsupportedError
from convops.torch._operators.math import call_with_math, local_math
from convops.torch._operators.vmap import vmap_rule
from convops.torch._private import is_observed, may_have_tangents

_library = torch.library.Library("convops", "DEF")

PLAIN_TYPES = (Tensor, torch.nn.Parameter)


def require(condition: bool | torch.SymBool, message: str) -> None:
    """A check in a fake kernel. One on symbolic sizes is left to the real kernel."""
    if condition is False:
        raise InvalidError(message)


def _refuse_forward_mode(*_: object) -> NoReturn:
    raise UnsupportedError("convops.torch has no forward-mode differentiation")


def no_gradient(reason: str) -> tuple[Callable[..., None], Callable[..., Any]]:
    """The `save` and `backward` of an operator that cannot be differentiated."""

    def refuse(*_: object) -> NoReturn:
        raise UnsupportedError(reason)

    return lambda ctx, inputs, output: None, refuse


def has_tangents(values: Sequence[Any]) -> bool:
    return may_have_tangents() and any(
        isinstance(value, Tensor) and forward_ad.unpack_dual(value).tangent is not None
        for value in values
    )


def _refuse_tangents(tensors: Sequence[Tensor | None]) -> None:
    """PyTorch would drop them in silence, and so report a derivative of zero."""
    if has_tangents(tensors):
        _refuse_forward_mode()


def needs_dispatcher(tensors: Sequence[Any]) -> bool:
    if torch.compiler.is_compiling():
        return True
    for tensor in tensors:
        if tensor is not None and (type(tensor) not in PLAIN_TYPES or tensor.is_neg()):
            return True
    return bool(
        not (tensors[0].is_cpu or tensors[0].is_cuda)
        or is_observed()
        or torch.overrides.has_torch_function_unary(tensors[0])
    )


def needs_gradient(tensors: Sequence[Tensor | None]) -> bool:
    return torch.is_grad_enabled() and any(t is not None and t.requires_grad for t in tensors)


def _is_transformed(tensors: Sequence[Tensor | None]) -> bool:
    """Whether a transform of torch.func has wrapped one of them."""
    return not torch.compiler.is_compiling() and any(
        tensor is not None and torch.func.debug_unwrap(tensor, recurse=False) is not tensor
        for tensor in tensors
    )


def with_tuples(arguments: Sequence[Any]) -> list[Any]:
    return [tuple(value) if isinstance(value, list) else value for value in arguments]


def _autograd_function(name: str, **methods: Callable[..., Any]) -> Any:
    members = {key: staticmethod(method) for key, method in methods.items()}
    return type(f"Convops{name.title().replace('_', '')}", (torch.autograd.Function,), members)


def define(
    schema: str,
    kernel: Callable[..., Any],
    fake: Callable[..., Any],
    save: Callable[..., None],
    backward: Callable[..., Any],
    per_sample: int,
) -> Callable[..., Any]:
    """Registers an operator whose tensors come first, and returns a function that calls it.

    That function and `kernel` take tuples where the schema has lists, to be used as keys. Each
    sample of a result depends on the same sample of the first `per_sample` tensors alone.
    """
    name = schema.partition("(")[0]
    qualified = f"convops::{name}"
    tensor_count = schema.partition("->")[0].count("Tensor")

    def call(*arguments: Any) -> Any:
        tensors = arguments[:tensor_count]
        if not needs_dispatcher(tensors):
            _refuse_tangents(tensors)
            return direct.apply(*arguments) if needs_gradient(tensors) else kernel(*arguments)
        if _is_transformed(tensors):
            return transformable.apply(*arguments)
        _refuse_tangents(tensors)
        return operator(*arguments)

    def dispatched(*arguments: Any) -> Any:
        return kernel(*with_tuples(arguments))

    def set_up(ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        save(ctx, with_tuples(inputs), output)
        ctx.math = local_math()

    def differentiate(ctx: Any, *gradients: Any) -> Any:
        return call_with_math(ctx.math, backward, ctx, *gradients)

    def run_and_save(ctx: Any, *arguments: Any) -> Any:
        output = kernel(*arguments)
        save(ctx, arguments, output)
        ctx.math = local_math()
        return output

    def call_on_any_batch(*arguments: Any) -> Any:
        values = with_tuples(arguments)
        if "input_shape" in schema:  # it follows the tensors
            values[tensor_count] = (values[0].shape[0], *values[tensor_count][1:])
        return call(*values)

    vmap = vmap_rule(call_on_any_batch, per_sample)
    # A result's format depends on its operands' strides, so a compiler must leave those alone.
    tags = (torch.Tag.needs_exact_strides, torch.Tag.pt2_compliant_tag)
    torch.library.define(qualified, schema[len(name) :], lib=_library, tags=tags)
    torch.library.impl(qualified, ("cpu", "cuda"), dispatched, lib=_library)
    torch.library.register_fake(qualified, fake, lib=_library)
    torch.library.register_autograd(qualified, differentiate, setup_context=set_up, lib=_library)
    torch.library.register_vmap(qualified, vmap, lib=_library)
    operator = getattr(torch.ops.convops, name).default

    direct = _autograd_function(name, forward=run_and_save, backward=differentiate)
    # torch.func takes only this form, which is slower to call.
    transformable = _autograd_function(
        name,
        forward=lambda *arguments: operator(*arguments),
        setup_context=set_up,
        backward=differentiate,
        vmap=vmap,
        jvp=_refuse_forward_mode,
    )
    return call
