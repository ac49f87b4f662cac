"""The inputs of an ONNX model: fixing their shapes, and making data for them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray

from convops._errors import InvalidError, UnsupportedError
from convops._onnx_shapes import forget_shapes, tensor_type


def _inputs(graph: onnx.GraphProto) -> dict[str, onnx.ValueInfoProto]:
    constants = {tensor.name for tensor in graph.initializer}
    return {value.name: value for value in graph.input if value.name not in constants}


def check_names(graph: onnx.GraphProto, names: Iterable[str]) -> None:
    inputs = _inputs(graph)
    for name in names:
        if name not in inputs:
            raise InvalidError(
                f"the model has no input {name!r}, but {', '.join(map(repr, inputs))}"
            )


def fix_shapes(
    graph: onnx.GraphProto, batch: int | None, shapes: Mapping[str, Sequence[int]]
) -> None:
    check_names(graph, shapes)
    inputs = {name: value.type.tensor_type for name, value in _inputs(graph).items()}
    for name, shape in shapes.items():
        inputs[name].ClearField("shape")
        for size in shape:
            inputs[name].shape.dim.add().dim_value = size

    firsts = [tensor.shape.dim[0] for tensor in inputs.values() if tensor.shape.dim]
    open_firsts = [dim for dim in firsts if dim.dim_value <= 0]
    if batch is not None and not open_firsts and all(dim.dim_value != batch for dim in firsts):
        raise InvalidError(
            f"batch ({batch}) cannot apply, as the model fixes it: the profiler's --batch can"
        )
    for dim in open_firsts:
        dim.dim_value = 1 if batch is None else batch
    if shapes or open_firsts:
        forget_shapes(graph)  # those that were stored for other sizes would contradict the new


def example(graph: onnx.GraphProto, values: Mapping[str, ArrayLike]) -> dict[str, NDArray[Any]]:
    """Data for each input: its `values`, one for all elements or one for each, or else ones."""
    types = {name: tensor_type(value) for name, value in _inputs(graph).items()}
    if open_names := [name for name, type in types.items() if type.shape is None]:
        flags = " ".join(f"--input {name}=SHAPE" for name in open_names)
        raise UnsupportedError(f"the model leaves the shape of an input open, so give {flags}")
    feed = {}
    for name, (element, shape) in types.items():
        data = np.asarray(values.get(name, 1))
        count = math.prod(shape or ())
        if data.size not in (1, count):
            raise InvalidError(f"input {name!r} takes 1 or {count} values, but has {data.size}")
        dtype = onnx.helper.tensor_dtype_to_np_dtype(element)
        feed[name] = np.broadcast_to(data.ravel(), count).astype(dtype).reshape(shape or ())
    return feed
