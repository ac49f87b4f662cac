"""From the operands of a call to a problem that the library has validated."""

import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from ctypes import c_char_p
from typing import Any

from convops._binding import library as c
from convops._errors import InvalidError

Shape = tuple[int, ...]
# Role, dtype, shape, and strides in elements. It is a plain tuple because every call makes some.
Operand = tuple[int, str, Shape, Shape]
# Turns a call's other arguments and its operands into the keys for `describe`.
ProblemKeysFn = Callable[[tuple[Any, ...], Sequence[Operand]], dict[str, Any]]

# The gradients of operands that their own problem may read too.
_GRADIENT_ROLES = {c.INPUT: c.GRAD_INPUT, c.OFFSETS: c.GRAD_OFFSETS, c.MASK: c.GRAD_MASK}
_RESULT_ROLES = (c.OUTPUT, c.INDICES, *_GRADIENT_ROLES.values(), c.GRAD_WEIGHTS, c.GRAD_BIAS)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a problem or a graph cannot hold {value!r}")


def to_json(keys: Mapping[str, Any], separators: tuple[str, str] | None = None) -> str:
    """Infinity and NaN, which JSON lacks, become the strings "inf", "-inf" and "nan"."""
    text = json.dumps(dict(keys), default=_plain, separators=separators)
    if "Infinity" not in text and "NaN" not in text:
        return text
    spelled = json.loads(text, parse_constant=lambda word: str(float(word)))
    return json.dumps(spelled, separators=separators)


class Problem:
    """A convops_problem, made from the keys of a problem file or from their JSON text."""

    def __init__(self, keys: Mapping[str, Any] | str) -> None:
        text = keys if isinstance(keys, str) else to_json(keys)
        self.handle = c.Handle(c.problem_destroy)
        c.problem_from_json(text.encode(), self.handle)

    def keys(self) -> dict[str, Any]:
        """The problem in full."""
        text = c_char_p()
        c.problem_to_json(self.handle, text)
        return dict(json.loads(text.value or b""))

    def operand(self, role: int) -> Operand:
        info = self._info(role)
        shape, strides = tuple(info.dims[: info.rank]), tuple(info.strides[: info.rank])
        return role, c.DTYPE_NAMES[info.dtype], shape, strides

    def written_roles(self) -> list[int]:
        return [role for role in _RESULT_ROLES if self._info(role).access == c.WRITTEN]

    def quantization_roles(self) -> list[int]:
        return [role for role in c.QUANTIZATION_ROLES if self._info(role).rank > 0]

    def _info(self, role: int) -> c.OperandInfo:
        info = c.OperandInfo()
        c.problem_get_operand(self.handle, role, info)
        return info


def is_channels_last(shape: Sequence[int], strides: Sequence[int]) -> bool:
    """Whether the strides grow from C through the spatial dimensions, innermost first, to N.

    A tensor that reads both ways counts as channels-first, as it does in PyTorch.
    """
    if len(shape) < 3 or strides[1] == 0:
        return False
    reach = abs(strides[1])
    for dim in (1, *range(len(shape) - 1, 1, -1), 0):
        if shape[dim] == 0 or abs(strides[dim]) < reach or (dim == 0 and reach == abs(strides[1])):
            return False
        reach = abs(strides[dim]) * shape[dim]
    return True


def layout_name(channels_last: bool) -> str:
    return "channels_last" if channels_last else "channels_first"


def weight_keys(op: str, weights: Sequence[int], groups: Any) -> dict[str, Any]:
    """The keys that the shape of a convolution's weights stands for."""
    if op != "conv_transpose":
        return {"out_channels": weights[0], "kernel": weights[2:]}
    # Bad groups are left for the library to name.
    factor = groups if isinstance(groups, int) and groups > 0 else 1
    return {"out_channels": weights[1] * factor, "kernel": weights[2:]}


def _offset_groups(offsets: Sequence[int], kernel: Sequence[int]) -> int:
    per_group = 2 * math.prod(kernel)
    if per_group and (offsets[1] == 0 or offsets[1] % per_group):
        raise InvalidError(
            f"the channels of offsets ({offsets[1]}) must be a multiple of {per_group}: "
            f"two for each tap of the kernel {tuple(kernel)}"
        )
    return offsets[1] // per_group if per_group else 1


def describe(keys: Mapping[str, Any], operands: Iterable[Operand]) -> Problem:
    """The problem on these operands, the first of which sets the dtype.

    The keys `input` and `weights` give the shape of one that is not among them. Every shape is
    checked, since a run sees only addresses.
    """
    keys = dict(keys)
    given = {role: (dtype, shape, strides) for role, dtype, shape, strides in operands}
    shapes = [(role, tuple(shape)) for role, (_, shape, _) in given.items()]
    if "input" in keys:
        shapes.append((c.INPUT, keys["input"]))
    if "weights" in keys:
        shapes.append((c.WEIGHTS, keys.pop("weights")))
    by_role = dict(shapes)
    if keys["op"] == "max_unpool":
        by_role.setdefault(c.INPUT, by_role[c.INDICES])
    _check_ranks(by_role[c.INPUT], shapes)

    keys["input"] = by_role[c.INPUT]
    keys["dtype"] = next(iter(given.values()))[0]
    keys["addend"] = c.ADDEND in given
    if c.WEIGHTS in by_role:
        keys.update(weight_keys(keys["op"], by_role[c.WEIGHTS], keys.get("groups")))
        keys.setdefault("bias", c.BIAS in given)
    if c.OFFSETS in by_role:
        keys["offset_groups"] = _offset_groups(by_role[c.OFFSETS], keys["kernel"])
        keys["mask"] = c.MASK in given
    if keys["op"].startswith(("adaptive", "max_unpool")) and c.GRAD_OUTPUT in by_role:
        keys.setdefault("output_size", by_role[c.GRAD_OUTPUT][2:])
    keys["operands"] = {
        c.ROLE_NAMES[role]: {"dtype": dtype, "strides": strides}
        for role, (dtype, _, strides) in given.items()
    }
    if output_dtype := keys.pop("output_dtype", None):
        keys["operands"].setdefault("output", {"dtype": output_dtype})
    # These results would inherit the strides of one of the caller's operands, gaps and all.
    heirs = [c.INDICES] if keys.get("indices") else []
    if keys["direction"] == "bwd_data":
        heirs += [gradient for role, gradient in _GRADIENT_ROLES.items() if role in given]
    for role in heirs:
        keys["operands"].setdefault(c.ROLE_NAMES[role], {"layout": keys["layout"]})

    problem = Problem(keys)
    for role, shape in shapes:
        if shape != (expected := problem.operand(role)[2]):
            groups = f" and groups {keys.get('groups', 1)}" if role == c.WEIGHTS else ""
            raise InvalidError(
                f"the shape of {c.ROLE_NAMES[role]} {shape} must be {expected} "
                f"for input {keys['input']}{groups}"
            )
    return problem


def _check_ranks(input: Shape, shapes: Iterable[tuple[int, Shape]]) -> None:
    if not 3 <= len(input) <= 5:
        raise InvalidError(
            f"the shape of input {input} must hold the batch, the channels and 1 to 3 spatial sizes"
        )
    for role, shape in shapes:
        rank = 1 if role in (c.BIAS, c.SLOPES) else len(input)
        if len(shape) != rank:
            raise InvalidError(f"the shape of {c.ROLE_NAMES[role]} {shape} must have rank {rank}")
