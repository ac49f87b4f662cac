"""Runs a plan on PyTorch's tensors. Every call of every layer passes through here."""

import functools
from collections.abc import Callable, Mapping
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

FP8_DTYPES = {torch.float8_e4m3fn: "f8_e4m3", torch.float8_e5m2: "f8_e5m2"}
DTYPES = {
    torch.float32: "f32",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float64: "f64",
    torch.int64: "i64",
    **FP8_DTYPES,
}
TORCH_DTYPES = {name: dtype for dtype, name in DTYPES.items()}
_GPU_BACKEND = "hip" if torch.version.hip else "cuda"
_MAX_OPTION_SETS = 256


def operand(role: int, tensor: Tensor) -> Operand:
    dtype = DTYPES.get(tensor.dtype)
    if dtype is None or (dtype == "i64" and role != c.INDICES):
        raise UnsupportedError(
            f"the dtype of {c.ROLE_NAMES[role]} ({tensor.dtype}) must be float64, float32, "
            "float16, bfloat16, float8_e4m3fn or float8_e5m2"
        )
    return role, dtype, tensor.shape, tensor.stride()


# Making a named tuple in Python takes longer than finding it again.
_options: Callable[..., Options] = functools.lru_cache(_MAX_OPTION_SETS)(Options)


def _scale(wanted: Operand, scales: Mapping[int, Tensor | None], device: torch.device) -> Tensor:
    role, _, (count,), _ = wanted
    given = scales.get(role)
    if given is None:
        return torch.ones(count, dtype=torch.float32, device=device)
    if given.numel() != count:
        choices = "1 value" if count == 1 else f"1 value or {count}"
        raise InvalidError(f"{c.ROLE_NAMES[role]} must have {choices}, not {given.numel()}")
    return given.to(device, torch.float32, memory_format=torch.contiguous_format, copy=True)


def launch(
    problem_keys: ProblemKeysFn,
    arguments: tuple[Any, ...],
    tensors: dict[int, Tensor],
    may_pack: bool = False,
    scales: Mapping[int, Tensor | None] | None = None,
) -> list[Any]:
    """Allocates the results of the problem, and computes them. A scale of fp8 defaults to 1."""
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
    if plan.quantization:
        factors = [_scale(wanted, scales or {}, device) for wanted in plan.quantization]
        addresses += map(Tensor.data_ptr, factors)

    if on_cpu:
        block = workspace("cpu", plan.workspace_bytes)
        plan.run(addresses, block.address, stream)
    else:
        # PyTorch's allocator orders its reuse on the stream, and works during graph capture.
        scratch = torch.empty(plan.workspace_bytes, dtype=torch.uint8, device=device)
        plan.run(addresses, scratch.data_ptr(), stream)
    return results
