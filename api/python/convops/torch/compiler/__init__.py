"""The backend of `torch.compile(model, backend="convops")`.

Stretches of Dynamo's graph that need no gradient become graphs of the library. The remaining
convolutions and pools become convops.torch's operators, and all else runs as in eager PyTorch.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch import Tensor, fx

from convops._errors import InvalidError
from convops._graph import compute_dtype_code
from convops._plan import math_bits
from convops.torch._math import call_with_math
from convops.torch._operators import PLAIN_TYPES
from convops.torch.compiler._fx import has_reliable_examples
from convops.torch.compiler._layers import use_operators
from convops.torch.compiler._partition import find_stretches
from convops.torch.compiler._rewrite import replace_stretches

__all__ = ["backend"]

_OPTIONS = ("math", "dtype")


def backend(
    module: fx.GraphModule,
    example_inputs: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
    name: str | None = None,
) -> Callable[..., Any]:
    """`options` are "math" (by default that of `set_math`) and "dtype" (inside graphs)."""
    options = options or {}
    if mode is not None:
        raise InvalidError(f"convops has no mode ({mode!r}), but the options {_OPTIONS}")
    if unknown := [key for key in options if key not in _OPTIONS]:
        raise InvalidError(f"convops has no option {unknown[0]!r}, but {_OPTIONS}")
    math, dtype = options.get("math"), options.get("dtype")
    math_bits(math or "strict")
    compute_dtype_code(dtype)

    tensors = [value for value in example_inputs if isinstance(value, Tensor)]
    if any(type(tensor) not in PLAIN_TYPES for tensor in tensors):
        return module
    if has_reliable_examples(module.graph):
        replace_stretches(module, find_stretches(module.graph, example_inputs), dtype)
        use_operators(module)
    return module if math is None else functools.partial(call_with_math, math, module)
