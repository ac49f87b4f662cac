"""Runs a plan on PyTorch's tensors. Every call of every layer passes through here."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from convops._binding import library as c
from convops._binding.memory import workspace
from convops._binding.plan import Options, common_alignment, plan_for
from convops._binding.problem import Operand, ProblemKeysFn
from convops._errors import InvalidError, UnsupportedError
from convops.torch._operators.math import current_math
from convops.torch._weights import packing

DTYPES = {torch.float32: "f32", torch.float16: "f16", torch.bfloat16: "bf16", torch.int64: "i64"}
TORCH_DTYPES = {name: dtype for dtype, name in DTYPES.items()}
_GPU_BACKEND = "hip" if torch.version.hip else "cuda"
_MAX_OPTION_SETS = 256


def operand(role: int, tensor: Tensor) -> Operand:
    dtype = DTYPES.get(tensor.dtype)
    if dtype is None or (dtype == "i64" and role != c.INDICES):
        raise UnsupportedError(
            f"the dtype of {c.ROLE_NAMES[role]} ({tensor.dtype}) must be float32, float16 or "
            "bfloat16"
        )
    return role, dtype, tensor.shape, tensor.stride()


# Making a named tuple in Python takes longer than finding it again.
_options: Callable[..., Options] = functools.lru_cache(_MAX_OPTION_SETS)(Options)


def launch(
    problem_keys: ProblemKeysFn,
    arguments: tuple[Any, ...],
    tensors: dict[int, Tensor],
    may_pack: bool = False,
) -> list[Any]:
    """Allocates the results of the problem, and computes them."""
    device = next(iter(tensors.values())).device
    operands, addresses = [], []
    for role, tensor in tensors.items():
        if tensor.device != device:
            raise InvalidError(
                f"{c.ROLE_NAMES[role]} is on {tensor.device}, but must be on {device}"
            )
        operands.append(operand(role, tensor))
        addresses.append(tensor.data_ptr())

    packs = may_pack and packing.applies_to(tensors[c.WEIGHTS])
    on_cpu = tensor.is_cpu
    if on_cpu:
        stream = 0
        options = _options("cpu", torch.get_num_threads(), current_math(), 0, packs)
    else:
        stream = torch.cuda.current_stream(device).cuda_stream
        name = f"{_GPU_BACKEND}:{device.index}"
        options = _options(name, 0, current_math(), common_alignment(addresses), packs)
    plan = plan_for(problem_keys, arguments, tuple(operands), options)

    if packs:
        packed = packing.packed_weights(tensors[c.WEIGHTS], plan, stream)
        addresses[list(tensors).index(c.WEIGHTS)] = packed.data_ptr()
    results = []
    for _, dtype, shape, strides in plan.results:
        result = torch.empty_strided(shape, strides, dtype=TORCH_DTYPES[dtype], device=device)
        results.append(result)
        addresses.append(result.data_ptr())

    if on_cpu:
        block = workspace("cpu", plan.workspace_bytes)
        plan.run(addresses, block.address, stream)
    else:
        # PyTorch's allocator orders its reuse on the stream, and works during graph capture.
        scratch = torch.empty(plan.workspace_bytes, dtype=torch.uint8, device=device)
        plan.run(addresses, scratch.data_ptr(), stream)
    return results
