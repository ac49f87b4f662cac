"""A first convolution through ctypes alone: a 2x2 box filter over a 3x3 image.

Usage: first_conv.py [PATH_OF_LIBCONVOPS]
"""

import ctypes
import sys
from ctypes import byref, c_char_p, c_float, c_int64, c_void_p

PROBLEM = b'{"op": "conv", "input": [1, 1, 3, 3], "out_channels": 1, "kernel": 2}'

library = ctypes.CDLL(sys.argv[1] if len(sys.argv) > 1 else "libconvops.so.0")


class PlanInfo(ctypes.Structure):
    """The start of convops_plan_info: the library accepts a shorter struct."""

    _fields_ = (
        ("struct_size", c_int64),
        ("instance", c_char_p),
        ("source", c_char_p),
        ("workspace_bytes", c_int64),
    )


def call(name: str, *arguments: object) -> None:
    error = ctypes.create_string_buffer(1024)
    if library[f"convops_{name}"](*arguments, error):
        sys.exit(error.value.decode())


context, problem, plan = c_void_p(), c_void_p(), c_void_p()
info = PlanInfo(ctypes.sizeof(PlanInfo))
call("context_create", None, byref(context))
call("problem_from_json", PROBLEM, byref(problem))
call("plan_create", context, problem, None, byref(plan))
call("plan_get_info", plan, byref(info))

image, weights, output = (c_float * 9)(*range(1, 10)), (c_float * 4)(1, 1, 1, 1), (c_float * 4)()
buffers = (c_void_p * 3)(*map(ctypes.addressof, (image, weights, output)))  # by role
workspace = ctypes.create_string_buffer(info.workspace_bytes)
call("plan_run", plan, buffers, c_int64(3), workspace, c_int64(len(workspace)), None)
print(list(output), "by", info.instance.decode())

library.convops_plan_destroy(plan)
library.convops_problem_destroy(problem)
library.convops_context_destroy(context)
sys.exit(list(output) != [12, 16, 24, 28])
