"""The convolution and pooling layers of an ONNX model, as problems."""

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import onnx
import onnx.inliner
from google.protobuf.message import DecodeError

from convops._errors import Error, InvalidError, UnsupportedError
from convops._problem import Problem, weight_keys
from convops._problem_file import fold

__all__ = ["node_keys", "problems"]

_OPS = {
    "Conv": "conv",
    "ConvTranspose": "conv_transpose",
    "MaxPool": "max_pool",
    "AveragePool": "avg_pool",
    "GlobalMaxPool": "adaptive_max_pool",
    "GlobalAveragePool": "adaptive_avg_pool",
}
_ATTRIBUTES = {
    "kernel_shape": "kernel",
    "strides": "stride",
    "dilations": "dilation",
    "group": "groups",
    "output_padding": "output_padding",
    "ceil_mode": "ceil_mode",
}
_DTYPES: dict[int, str] = {
    onnx.TensorProto.FLOAT: "f32",
    onnx.TensorProto.FLOAT16: "f16",
    onnx.TensorProto.BFLOAT16: "bf16",
}

# A tensor's element type and its shape, or None where that is not known in full.
_Types = dict[str, tuple[int, list[int] | None]]


def node_keys(
    node: onnx.NodeProto, input: Sequence[int], weights: Sequence[int] = ()
) -> dict[str, Any]:
    """The keys of the problem that a node poses on operands of these shapes, without the dtype."""
    given = {item.name: onnx.helper.get_attribute_value(item) for item in node.attribute}
    op, rank = _OPS[node.op_type], len(input) - 2
    keys: dict[str, Any] = {"op": op, "input": list(input)}
    if op.startswith("adaptive"):
        return {**keys, "output_size": 1}

    keys["stride"] = [1] * rank  # for pooling too, unlike in a problem file
    keys.update({ours: given[theirs] for theirs, ours in _ATTRIBUTES.items() if theirs in given})
    if op == "max_pool":
        keys["indices"] = any(node.output[1:])
    elif op == "avg_pool":
        keys["count_include_pad"] = bool(given.get("count_include_pad"))
    elif len(weights) != len(input):
        raise InvalidError(f"the shape of weights {list(weights)} must have rank {len(input)}")
    else:
        keys.update(weight_keys(op, list(weights), keys.get("groups")), bias=any(node.input[2:]))

    auto_pad = given.get("auto_pad", b"NOTSET").decode()
    if op == "conv_transpose" and "output_shape" in given:
        keys.update(_padding_for(keys, given["output_shape"][-rank:], auto_pad == "SAME_UPPER"))
    elif auto_pad.startswith("SAME"):
        keys["pad_mode"] = auto_pad.lower()
    elif auto_pad != "VALID" and "pads" in given:
        keys.update(pad=given["pads"][:rank], pad_end=given["pads"][rank:])
    return keys


def _padding_for(keys: Mapping[str, Any], output: Sequence[int], upper: bool) -> dict[str, Any]:
    """The padding that crops a transposed convolution to `output`, or extends it at its end."""
    unpadded = Problem(keys).keys()["output"][2:]
    totals = [size - wanted for size, wanted in zip(unpadded, output, strict=False)]
    pad = [max(total // 2 if upper else total - total // 2, 0) for total in totals]
    return {"pad": pad, "pad_end": [total - p for total, p in zip(totals, pad, strict=True)]}


def problems(
    model: str | os.PathLike[str] | onnx.ModelProto,
    *,
    batch: int | None = None,
    inputs: Mapping[str, Sequence[int]] | None = None,
) -> list[dict[str, Any]]:
    """The model's layers as the objects of a problem file, with repeats folded into `count`.

    `inputs` gives the shapes of the model's inputs by name, where it leaves them open. `batch`
    fills in a first dimension that is open; the default is 1. A layer that convops has no operation
    for is left out with a warning.
    """
    copy = onnx.ModelProto()
    copy.CopyFrom(model if isinstance(model, onnx.ModelProto) else _load(model))
    _fix_inputs(copy.graph, batch, inputs or {})
    if copy.functions:
        copy = onnx.inliner.inline_local_functions(copy)
    try:
        copy = onnx.shape_inference.infer_shapes(copy, data_prop=True)
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError) as error:
        raise InvalidError(f"ONNX cannot infer the model's shapes: {error}") from None
    return fold(_layers(copy.graph, {}))


def _load(path: str | os.PathLike[str]) -> onnx.ModelProto:
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except DecodeError:
        model = onnx.ModelProto()
    if not model.HasField("graph"):
        raise InvalidError("the file is not an ONNX model")
    return model


def _fix_inputs(
    graph: onnx.GraphProto, batch: int | None, shapes: Mapping[str, Sequence[int]]
) -> None:
    constants = {tensor.name for tensor in graph.initializer}
    inputs = {v.name: v.type.tensor_type for v in graph.input if v.name not in constants}
    for name, shape in shapes.items():
        if name not in inputs:
            raise InvalidError(
                f"the model has no input {name!r}, but {', '.join(map(repr, inputs))}"
            )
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
        # Shapes that were stored for other sizes would contradict the new ones.
        del graph.value_info[:]
        for output in graph.output:
            if output.type.HasField("tensor_type"):
                output.type.tensor_type.ClearField("shape")


def _types(graph: onnx.GraphProto) -> _Types:
    types: _Types = {}
    for value in (*graph.input, *graph.value_info, *graph.output):
        tensor = value.type.tensor_type
        shape = [dim.dim_value for dim in tensor.shape.dim]
        types[value.name] = tensor.elem_type, shape if shape and min(shape) > 0 else None
    return types | {item.name: (item.data_type, list(item.dims)) for item in graph.initializer}


def _layers(graph: onnx.GraphProto, outer: _Types) -> Iterator[tuple[str, Problem]]:
    types = outer | _types(graph)
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _layers(attribute.g, types)
        if "Conv" not in node.op_type and "Pool" not in node.op_type:
            continue
        name = node.name or node.output[0]
        try:
            yield name, _problem(node, types)
        except UnsupportedError as error:
            warnings.warn(f"left out node {name!r}: {error}", stacklevel=2)
        except Error as error:
            raise InvalidError(f"node {name!r}: {error}") from None


def _problem(node: onnx.NodeProto, types: _Types) -> Problem:
    if node.op_type not in _OPS or node.domain not in ("", "ai.onnx"):
        raise UnsupportedError(f"convops has no {node.op_type}")
    shapes = []
    for name in node.input[:2]:
        shape = types.get(name, (0, None))[1]
        if shape is None:
            raise InvalidError(
                f"the shape of {name!r} is not known: give the model's inputs fixed shapes "
                "(--input NAME=1x3x224x224)"
            )
        shapes.append(shape)
    element = types[node.input[0]][0]
    if element not in _DTYPES:
        raise UnsupportedError(f"convops has no {onnx.TensorProto.DataType.Name(element).lower()}")
    return Problem({**node_keys(node, *shapes), "dtype": _DTYPES[element]})
