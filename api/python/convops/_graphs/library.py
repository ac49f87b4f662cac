"""The graph functions of convops.h."""

import ctypes
import json
from collections.abc import Sequence
from ctypes import POINTER, c_char_p, c_double, c_int32, c_int64, c_void_p
from typing import Any

from convops._binding.library import LineFunction, Struct, TuneOptions, checked, function
from convops._binding.plan import int64

CHANNELS_LAST = 2


class TensorDesc(Struct):
    _fields_ = (
        ("name", c_char_p),
        ("dtype", c_int32),
        ("layout", c_int32),
        ("rank", c_int64),
        ("dims", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("data", c_void_p),
    )


class GraphDesc(Struct):
    _fields_ = (
        ("json", c_char_p),
        ("path", c_char_p),
        ("constants", POINTER(POINTER(TensorDesc))),
        ("constant_count", c_int64),
        ("compute_dtype", c_int32),
        ("unfused", c_int32),
        ("input_shapes", POINTER(POINTER(TensorDesc))),
        ("input_shape_count", c_int64),
    )


class PlanOptions(Struct):
    _fields_ = (
        ("tensors", POINTER(POINTER(TensorDesc))),
        ("tensor_count", c_int64),
        ("math", c_int64),
        ("threads", c_int64),
        ("alignment", c_int64),
    )


class PlanInfo(Struct):
    _fields_ = (
        ("input_count", c_int64),
        ("output_count", c_int64),
        ("step_count", c_int64),
        ("workspace_bytes", c_int64),
        ("constant_bytes", c_int64),
        ("plan_bytes", c_int64),
    )


class TensorInfo(Struct):
    _fields_ = (
        ("name", c_char_p),
        ("access", c_int32),
        ("dtype", c_int32),
        ("rank", c_int64),
        ("dims", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("bytes", c_int64),
        ("offset", c_int64),
    )


class StepInfo(Struct):
    _fields_ = (
        ("nodes", POINTER(c_char_p)),
        ("node_count", c_int64),
        ("problem", c_char_p),
        ("instance", c_char_p),
        ("source", c_char_p),
        ("flops", c_double),
        ("bytes", c_int64),
    )


class RunOptions(Struct):
    _fields_ = (("stream", c_void_p),)


class Tuning(Struct):
    _fields_ = (
        ("seconds_before", c_double),
        ("seconds_after", c_double),
        ("changed_steps", c_int64),
        ("disturbed", c_int64),
    )


def int64_array(values: Sequence[int] | None) -> Any:
    if values is None:
        return None
    return (c_int64 * len(values))(*(int64(value, "a size or stride") for value in values))


def pointer_array(tensors: Sequence[TensorDesc]) -> Any:
    return (POINTER(TensorDesc) * len(tensors))(*map(ctypes.pointer, tensors))


_pointer, _out = c_void_p, POINTER(c_void_p)

create = checked("graph_create", POINTER(GraphDesc), _out)
destroy = function("graph_destroy", None, _pointer)
plan_create = checked("graph_plan_create", _pointer, _pointer, POINTER(PlanOptions), _out)
plan_destroy = function("graph_plan_destroy", None, _pointer)
plan_get_info = checked("graph_plan_get_info", _pointer, POINTER(PlanInfo))
plan_get_tensor = checked("graph_plan_get_tensor", _pointer, c_int64, POINTER(TensorInfo))
plan_get_step = checked("graph_plan_get_step", _pointer, c_int64, POINTER(StepInfo))
plan_run = checked(
    "graph_plan_run", _pointer, _pointer, c_int64, _pointer, c_int64, POINTER(RunOptions)
)
tune = checked(
    "graph_tune", _pointer, _pointer, POINTER(PlanOptions), POINTER(TuneOptions), POINTER(Tuning)
)


def describe(desc: GraphDesc) -> dict[str, Any]:
    lines: list[bytes] = []
    receive = LineFunction(lambda _, line: lines.append(line))
    checked("graph_describe", POINTER(GraphDesc), LineFunction, _pointer)(desc, receive, None)
    return dict(json.loads(lines[0]))
