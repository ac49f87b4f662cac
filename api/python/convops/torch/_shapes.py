"""The convolution and pooling layers of a PyTorch module, as problems."""

import contextlib
import functools
import os
from collections.abc import Callable, Sequence
from typing import Any, TextIO

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from convops._binding.library import BIAS, INDICES, INPUT, WEIGHTS
from convops._binding.problem import Problem, ProblemKeysFn, describe
from convops._binding.problem_file import fold, write
from convops._errors import Error
from convops.torch._functional import conv, lp_pool, pool, unpool
from convops.torch._functional.deform_conv import (
    deform_conv2d,
    from_torchvision_operator,
    is_torchvision_operator,
)
from convops.torch._operators import deform_conv
from convops.torch._operators.conv import conv_keys
from convops.torch._operators.launch import operand
from convops.torch._operators.lp_pool import lp_pool_keys
from convops.torch._operators.pool import pool_keys, pool_with_indices_keys
from convops.torch._operators.unpool import unpool_keys

# For each forward operator, its problem and the roles of the tensors that its arguments begin with.
_OPERATORS: dict[Any, tuple[ProblemKeysFn, tuple[int, ...]]] = {
    torch.ops.convops.conv.default: (conv_keys, (INPUT, WEIGHTS, BIAS)),
    torch.ops.convops.pool.default: (pool_keys, (INPUT,)),
    torch.ops.convops.pool_with_indices.default: (pool_with_indices_keys, (INPUT,)),
    torch.ops.convops.deform_conv.default: (deform_conv.deform_conv_keys, deform_conv.ROLES),
    torch.ops.convops.lp_pool.default: (lp_pool_keys, (INPUT,)),
    torch.ops.convops.max_unpool.default: (unpool_keys, (INPUT, INDICES)),
}


def _counterpart(function: Any) -> Callable[..., Any] | None:
    """The function of convops.torch that does what one of PyTorch does."""
    if is_torchvision_operator(function):
        return lambda *arguments: deform_conv2d(*from_torchvision_operator(*arguments))
    name = getattr(function, "__name__", "")
    stem = name.removesuffix("_with_indices")
    ours = next((getattr(m, stem) for m in (conv, pool, lp_pool, unpool) if hasattr(m, stem)), None)
    if ours is None or stem[-2:] not in ("1d", "2d", "3d"):
        return None
    return functools.partial(ours, return_indices=True) if stem != name else ours


class _Recorder(TorchFunctionMode):
    """Notes calls to convops' operators. A call to PyTorch's is replayed as one, without data."""

    def __init__(self) -> None:
        super().__init__()
        self.callers: list[str] = []
        self.layers: list[tuple[str, Problem]] = []

    def enter(self, name: str, *_: object) -> None:
        self.callers.append(name)

    def leave(self, *_: object) -> None:
        self.callers.pop()

    def __torch_function__(
        self, function: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        result = function(*args, **kwargs)
        if function in _OPERATORS:
            self._record(*_OPERATORS[function], tuple(args))
        elif ours := _counterpart(function):
            dtype = (result[0] if isinstance(result, tuple) else result).dtype  # after autocast

            def hollow(value: Any) -> Any:
                if not isinstance(value, Tensor) or value.dim() == 0:
                    return value
                kind = dtype if value.is_floating_point() else value.dtype
                return torch.empty_strided(value.shape, value.stride(), dtype=kind, device="meta")

            with self:
                ours(*map(hollow, args), **{key: hollow(value) for key, value in kwargs.items()})
        return result

    def _record(
        self, problem_keys: ProblemKeysFn, roles: Sequence[int], args: tuple[Any, ...]
    ) -> None:
        name = self.callers[-1]
        try:
            pairs = zip(roles, args, strict=False)
            operands = [operand(role, tensor) for role, tensor in pairs if tensor is not None]
            full = describe(problem_keys(args[len(roles) :], operands), operands).keys()
        except Error as error:
            raise type(error)(f"layer {name}: {error}") from None
        del full["operands"]  # the layout says enough, and still holds at another batch size
        self.layers.append((name, Problem(full)))


def problems(model: nn.Module, /, *args: Any, **kwargs: Any) -> list[dict[str, Any]]:
    """The convolutions and pooling of `model(*args, **kwargs)` as the objects of a problem file.

    The model, converted or not, is run once, and keeps its batch-norm statistics. Calls to
    torch.nn.functional count too, under the name of the module that makes them. Repeats are folded
    into `count`.
    """
    recorder = _Recorder()
    buffers = {name: buffer.clone() for name, buffer in model.named_buffers()}
    with contextlib.ExitStack() as stack:
        for name, module in model.named_modules():
            enter = functools.partial(recorder.enter, name or type(model).__name__)
            stack.enter_context(module.register_forward_pre_hook(enter, prepend=True))
            stack.enter_context(module.register_forward_hook(recorder.leave))
        with torch.no_grad(), recorder:
            torch.func.functional_call(model, buffers, args, kwargs)
    return fold(recorder.layers)


def write_problems(
    file: str | os.PathLike[str] | TextIO, model: nn.Module, /, *args: Any, **kwargs: Any
) -> None:
    """Writes `problems(model, *args, **kwargs)` as a file for convops-profiler."""
    write(problems(model, *args, **kwargs), file)
