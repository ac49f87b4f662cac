"""The scales and zero points of a call, from numbers or arrays to addresses on the device."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from convops._binding import library as c
from convops._binding.memory import Block
from convops._binding.plan import context_for
from convops._binding.problem import Operand
from convops._errors import InvalidError

NAMES = tuple(c.ROLE_NAMES[role] for role in c.QUANTIZATION_ROLES)
_NUMPY_TYPES = {"f32": np.float32, "u8": np.uint8, "s8": np.int8}
_SPACING = 16  # bytes


def given_values(options: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
    """Those of the caller's keywords, as flat arrays on the host."""
    values = {}
    for name in NAMES:
        if (given := options.get(name)) is None:
            continue
        # A tensor on a GPU has no other way to the host that every library shares.
        is_foreign = hasattr(given, "tolist") and not isinstance(given, np.ndarray | np.generic)
        array = np.asarray(given.tolist() if is_foreign else given)
        if array.dtype.kind not in ("fiu" if name.endswith("scale") else "iu"):
            wanted = "numbers" if name.endswith("scale") else "integers"
            raise TypeError(f"{name} must hold {wanted}, not {array.dtype}")
        values[name] = array.reshape(-1)
    return values


def problem_keys(values: Mapping[str, NDArray[Any]]) -> dict[str, str]:
    """Whether the two that may be per channel are."""
    return {
        name: "per_tensor" if values[name].size == 1 else "per_channel"
        for name in ("scale", "weights_zero_point")
        if name in values
    }


def _typed(operand: Operand, given: NDArray[Any] | None) -> bytes:
    role, dtype, (count,), _ = operand
    name, kind = c.ROLE_NAMES[role], _NUMPY_TYPES[dtype]
    if given is None:
        return np.full(count, 1 if dtype == "f32" else 0, kind).tobytes()
    if given.size != count:
        choices = "1 value" if count == 1 else f"1 value or {count}"
        raise InvalidError(f"{name} must have {choices}, not {given.size}")
    with np.errstate(over="ignore"):
        typed = given.astype(kind)
    if dtype != "f32" and (typed != given).any():
        raise InvalidError(f"{name} ({given[typed != given][0]}) does not fit {dtype}")
    return typed.tobytes()


def place(
    operands: Sequence[Operand], values: Mapping[str, NDArray[Any]], device: str
) -> tuple[Block, list[int]]:
    """Puts the operands on the device: their memory, and their addresses.

    One that is not among the values is 1 if it is a scale, and else 0.
    """
    read = [c.ROLE_NAMES[operand[0]] for operand in operands]
    if unused := [name for name in values if name not in read]:
        raise InvalidError(
            f"{unused[0]} does not apply to these dtypes, which take "
            f"{', '.join(read) or 'no scale or zero point'}"
        )
    data, offsets = b"", []
    for operand, name in zip(operands, read, strict=True):
        offsets.append(len(data))
        data += _typed(operand, values.get(name))
        data += bytes(-len(data) % _SPACING)
    block = Block(device, len(data))
    c.memory_copy(context_for(device), block.address, data, len(data), None)
    return block, [block.address + offset for offset in offsets]
