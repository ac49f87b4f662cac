"""Runs an operation on the caller's arrays, and returns results of the same kind."""

import math
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from convops._arrays import quantization
from convops._arrays.dlpack import FOREIGN_TYPES, Tensor, View, view_dlpack
from convops._arrays.options import Array, split_options
from convops._binding import library as c
from convops._binding.memory import Block, workspace
from convops._binding.plan import Options, Plan, common_alignment, plan_for
from convops._binding.problem import Operand, Shape, is_channels_last, layout_name
from convops._errors import InvalidError, UnsupportedError
from convops._graphs.plan import GraphPlan

DTYPES = {
    "float32": "f32",
    "float16": "f16",
    "bfloat16": "bf16",
    "int64": "i64",
    "uint8": "u8",
    "int8": "s8",
    "int32": "s32",
    "float64": "f64",
    "float8_e4m3fn": "f8_e4m3",
    "float8_e5m2": "f8_e5m2",
}
_FLOATS = ("float32", "float16", "bfloat16", "float64")
_CODES = ("uint8", "int8", "float8_e4m3fn", "float8_e5m2")
_NUMPY_NAMES = {short: name for name, short in DTYPES.items()}
_RESULT_ROLES = {"fwd": c.OUTPUT, "bwd_data": c.GRAD_INPUT, "bwd_weight": c.GRAD_WEIGHTS}


def _view_numpy(array: NDArray[Any], name: str) -> View:
    size = array.itemsize
    if not array.dtype.isnative:
        raise UnsupportedError(f"the byte order of {name} ({array.dtype.str}) must be the host's")
    if size and not array.flags.aligned:
        raise InvalidError(f"the address and strides of {name} must be multiples of {size} bytes")
    strides = tuple(stride // (size or 1) for stride in array.strides)
    dtype = array.dtype.type.__name__.replace("longlong", "int64").replace("intc", "int32")
    return View(array, array.ctypes.data, "cpu", dtype, array.shape, strides, array.flags.writeable)


def view_of(array: Array, name: str, wanted: Sequence[str] = _FLOATS) -> View:
    if isinstance(array, np.ndarray):
        view = _view_numpy(array, name)
    elif hasattr(array, "__dlpack__"):
        view = view_dlpack(array, name)
    else:
        raise TypeError(
            f"{name} must be a NumPy array or have __dlpack__, but is a {type(array).__name__}"
        )
    if view.dtype not in wanted:
        raise UnsupportedError(f"the dtype of {name} ({view.dtype}) must be {' or '.join(wanted)}")
    return view


def check_device(view: View, name: str, device: str) -> None:
    if view.device != device:
        raise InvalidError(f"{name} is on {view.device}, but must be on {device}")


def _library_of(array: Array) -> Any:
    """The module that can make more of this kind of array from DLPack, or None."""
    if hasattr(array, "__array_namespace__"):
        return array.__array_namespace__()
    for kind in type(array).__mro__:
        module = sys.modules.get(kind.__module__.partition(".")[0])
        if hasattr(module, "from_dlpack"):
            return module
    return None


def allocate(
    short_dtype: str, shape: Shape, strides: Shape, device: str, like: Array
) -> tuple[Array, int]:
    """A new array of the same library as `like`, and its address."""
    name = _NUMPY_NAMES[short_dtype]
    is_numpy = isinstance(like, np.ndarray)
    if name in FOREIGN_TYPES:
        is_numpy = is_numpy and like.dtype.name in FOREIGN_TYPES  # so ml_dtypes has added them
        dtype = np.dtype(name if is_numpy else f"u{FOREIGN_TYPES[name][1]}")
    else:
        dtype = np.dtype(name)
    block = Block(device, math.prod(shape) * dtype.itemsize)
    byte_strides = [stride * dtype.itemsize for stride in strides]
    array = np.ndarray(shape, dtype, np.asarray(block), strides=byte_strides)
    if is_numpy:
        return array, block.address
    tensor = Tensor(array, name, device)
    if not isinstance(like, np.ndarray) and (library := _library_of(like)):
        return library.from_dlpack(tensor), block.address
    return (array if device == "cpu" and name not in FOREIGN_TYPES else tensor), block.address


def run_and_wait(plan: Plan | GraphPlan, addresses: list[int]) -> None:
    scratch = workspace(plan.options.device, plan.workspace_bytes)
    plan.run(addresses, scratch.address, 0)
    if plan.options.device != "cpu":
        # DLPack cannot tell an owner that its memory is still in use.
        scratch.wait()


def _problem_keys(keys: tuple[tuple[str, Any], ...], operands: Sequence[Operand]) -> dict[str, Any]:
    _, _, shape, strides = operands[0]
    return {"layout": layout_name(is_channels_last(shape, strides)), **dict(keys)}


def _wanted_dtypes(role: int) -> Sequence[str]:
    """The library refuses the mixes of these that it does not serve."""
    if role == c.INDICES:
        return ("int64",)
    if role in (c.INPUT, c.WEIGHTS, c.ADDEND):
        return (*_FLOATS, *_CODES)
    return (*_FLOATS, *_CODES, "int32") if role in (c.OUTPUT, c.BIAS) else _FLOATS


def _output_dtype(given: Any, out: View | None) -> str:
    """The short name of a NumPy or PyTorch type, or of its name."""
    name = given.__name__ if isinstance(given, type) else str(given).removeprefix("torch.")
    name = _NUMPY_NAMES.get(name, name)
    if name not in (wanted := _wanted_dtypes(c.OUTPUT)):
        raise UnsupportedError(f"output_dtype ({name}) must be {' or '.join(wanted)}")
    if out is not None and out.dtype != name:
        raise InvalidError(f"output_dtype ({name}) must be the dtype of out ({out.dtype})")
    return DTYPES[name]


def execute(
    keys: Mapping[str, Any], arrays: Mapping[int, Array], options: Mapping[str, Any], kind: type
) -> Any:
    """Returns the one result, or a tuple of several. They take after the first of `arrays`.

    `options` are the caller's keywords, of the TypedDict `kind`.
    """
    problem_keys, plan_options = split_options(keys, options, kind)
    result_role = _RESULT_ROLES[keys["direction"]]
    out = options.get("out")
    operands = {
        **arrays,
        c.ADDEND: options.get("addend"),
        c.SLOPES: options.get("slopes"),
        result_role: out,
    }
    views = {
        role: view_of(
            array, "out" if role == result_role else c.ROLE_NAMES[role], _wanted_dtypes(role)
        )
        for role, array in operands.items()
        if array is not None or role not in (c.BIAS, c.ADDEND, c.SLOPES, c.MASK, result_role)
    }
    like, first = next(iter(arrays.values())), next(iter(views.values()))
    for role, view in views.items():
        check_device(view, c.ROLE_NAMES[role], first.device)
    if out is not None and not views[result_role].writable:
        raise InvalidError("out is read-only, or DLPack gives only a copy of it")

    if (output_dtype := options.get("output_dtype")) is not None:
        if result_role != c.OUTPUT:
            raise InvalidError(
                "output_dtype does not apply to a gradient, whose `out` sets its type"
            )
        problem_keys["output_dtype"] = _output_dtype(output_dtype, views.get(c.OUTPUT))
    scales = quantization.given_values(options)
    problem_keys.update(quantization.problem_keys(scales))

    on_gpu = first.device != "cpu"
    addresses = [view.address for view in views.values()]
    plan = plan_for(
        _problem_keys,
        tuple(problem_keys.items()),
        tuple((role, DTYPES[v.dtype], v.shape, v.strides) for role, v in views.items()),
        Options(first.device, alignment=common_alignment(addresses) * on_gpu, **plan_options),
    )

    results = [] if out is None else [out]
    for _, dtype, shape, strides in plan.results:
        array, address = allocate(dtype, shape, strides, first.device, like)
        results.append(array)
        addresses.append(address)
    if plan.quantization or scales:
        _owner, more = quantization.place(plan.quantization, scales, first.device)
        addresses += more
    run_and_wait(plan, addresses)
    return results[0] if len(results) == 1 else tuple(results)
