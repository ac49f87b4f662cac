"""Swapping a model's layers for those of convops.torch.nn."""

import functools
from collections.abc import Iterable
from typing import Any, TypeVar

import torch
from torch import nn
from torch.nn.modules.lazy import LazyModuleMixin
from torch.nn.utils import parametrize

from convops._errors import InvalidError, UnsupportedError
from convops.torch.nn import Layer

Model = TypeVar("Model", bound=nn.Module)

_REPLACEMENTS: dict[type, type] = {
    ours.__bases__[-1]: ours for kind in Layer.__subclasses__() for ours in kind.__subclasses__()
}


def convert(model: Model, *, skip: Iterable[str] = ()) -> Model:
    """Makes the model's convolution and pooling layers run on libconvops, in place, and returns it.

    Parameters, hooks and the state dict stay as they are. Calls that a `forward` makes straight to
    torch.nn.functional are not layers, and stay with PyTorch. A layer that cannot be swapped is an
    error, which leaves the model unchanged, unless `skip` names it or a module that holds it.
    """
    modules = dict(model.named_modules(remove_duplicate=False))
    skipped: set[nn.Module] = set()
    for name in [skip] if isinstance(skip, str) else skip:
        if name not in modules:
            raise InvalidError(f"skip names {name!r}, but the model has no such module")
        skipped.update(modules[name].modules())

    classes = {}
    for name, module in modules.items():
        if module in skipped or isinstance(module, Layer):
            continue
        if obstacle := _obstacle(module):
            raise UnsupportedError(
                f"cannot convert {name or 'the model'} ({type(module).__name__}): {obstacle}; "
                f"skip=[{name!r}] leaves it to PyTorch"
            )
        if _stock_class(type(module)):
            classes[module] = _converted_class(module)
    for module, converted in classes.items():
        module.__class__ = converted
    return model


def _stock_class(kind: type) -> type | None:
    return next((base for base in kind.__mro__ if base in _REPLACEMENTS), None)


def _obstacle(module: nn.Module) -> str | None:
    if isinstance(module, torch.jit.ScriptModule):
        return "it is TorchScript"
    stock = _stock_class(type(module))
    if stock is None:
        return None
    if isinstance(module, LazyModuleMixin):
        return "it is lazy, so run the model once first"
    for method in ("forward", "_conv_forward"):
        if method in vars(module) or getattr(type(module), method, 0) != getattr(stock, method, 0):
            return f"it has a {method} of its own, which may call PyTorch's kernels"
    return None


def _converted_class(module: nn.Module) -> type:
    kind: type = type(module)
    if parametrize.is_parametrized(module):
        # PyTorch makes a class for each such layer, and expects the layer's own as its one base.
        return type(kind.__name__, (_replacement(kind.__bases__[0]),), dict(vars(kind)))
    return _replacement(kind)


@functools.cache
def _replacement(kind: type) -> type:
    if kind in _REPLACEMENTS:
        return _REPLACEMENTS[kind]

    # A class that is made here has no name that pickle could look up.
    def reduce(self: nn.Module, protocol: int) -> tuple[Any, ...]:
        return _new_layer, (kind,), self.__getstate__()

    bases = kind, _REPLACEMENTS[_stock_class(kind) or kind]
    return type(kind.__name__, bases, {"__reduce_ex__": reduce})


def _new_layer(kind: type) -> object:
    return object.__new__(_replacement(kind))
