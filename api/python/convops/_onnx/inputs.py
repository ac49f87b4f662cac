"""The inputs of an ONNX model: fixing their shapes, and making data for them."""

import math
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray

from convops._errors import InvalidError, UnsupportedError

Feed = dict[str, NDArray[Any]]

# Made-up sizes for open dimensions: those of an image or a volume by its rank, and any other.
_IMAGE_CHANNELS = 3
_IMAGE_SIDES = {4: 224, 5: 32}
_SEQUENCE_LENGTH = 128
_STATE_RANK = 3  # a recurrent layer's state is (layers, batch, features)


class TensorType(NamedTuple):
    element: int
    shape: list[int] | None  # None unless it is known in full


def tensor_type(value: onnx.ValueInfoProto) -> TensorType:
    tensor = value.type.tensor_type
    shape = [dim.dim_value for dim in tensor.shape.dim]
    is_known = tensor.HasField("shape") and all(size > 0 for size in shape)
    return TensorType(tensor.elem_type, shape if is_known else None)


def forget_shapes(graph: onnx.GraphProto) -> None:
    """Removes the stored shapes of all that the graph computes."""
    del graph.value_info[:]
    for output in graph.output:
        if output.type.HasField("tensor_type"):
            output.type.tensor_type.ClearField("shape")
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                forget_shapes(attribute.g)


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
        inputs[name].shape.SetInParent()  # a scalar has a shape too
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


def make_up_sizes(graph: onnx.GraphProto) -> None:
    """Gives an ordinary size to each dimension that is still open."""
    for value in _inputs(graph).values():
        dims = value.type.tensor_type.shape.dim
        for axis, dim in enumerate(dims):
            if dim.HasField("dim_value") and dim.dim_value >= 0:
                continue
            if axis == 1 and len(dims) in _IMAGE_SIDES:
                dim.dim_value = _IMAGE_CHANNELS
            elif axis == 1 and len(dims) == _STATE_RANK and dims[0].dim_value > 1:
                dim.dim_value = 1
            else:
                dim.dim_value = _IMAGE_SIDES.get(len(dims), _SEQUENCE_LENGTH)


def read_arrays(path: str) -> Feed:
    """The arrays of an .npz file, by name."""
    with open(path, "rb") as file:
        if not zipfile.is_zipfile(file):
            raise InvalidError(
                f"{path} is not an .npz file, as numpy.savez(file, NAME=array) writes"
            )
    try:
        with np.load(path) as archive:
            arrays = dict(archive)
    except (ValueError, zipfile.BadZipFile) as error:
        raise InvalidError(f"{path} cannot be read: {error}") from None
    for name, array in arrays.items():
        if not isinstance(array, np.ndarray):
            raise InvalidError(f"{path} holds {name!r}, which is no array")
    return arrays


def example(
    graph: onnx.GraphProto, values: Mapping[str, ArrayLike], *, noise: bool = False
) -> Feed:
    """Data for each input: its `values`, one for all elements or one for each, or else ones.

    With `noise`, floats are seeded random numbers in [0, 1) instead.
    """
    types = {name: tensor_type(value) for name, value in _inputs(graph).items()}
    for name, data in values.items():
        if np.size(data) == 0:  # such as a cache that starts empty
            types[name] = types[name]._replace(shape=list(np.shape(data)))
    if open_names := [name for name, type in types.items() if type.shape is None]:
        flags = " ".join(f"--input {name}=SHAPE" for name in open_names)
        raise UnsupportedError(f"the model leaves the shape of an input open, so give {flags}")
    random = np.random.default_rng(0)
    feed = {}
    for name, (element, shape) in types.items():
        count = math.prod(shape or ())
        dtype = onnx.helper.tensor_dtype_to_np_dtype(element)
        is_noise = noise and name not in values and dtype.kind == "f"
        data = np.asarray(random.random(count) if is_noise else values.get(name, 1))
        if data.size not in (1, count):
            raise InvalidError(f"input {name!r} takes 1 or {count} values, but has {data.size}")
        feed[name] = np.broadcast_to(data.ravel(), count).astype(dtype).reshape(shape or ())
    return feed
