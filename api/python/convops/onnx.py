"""The convolution and pooling layers of an ONNX model, as problems."""

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import onnx
import onnx.inliner
from google.protobuf.message import DecodeError
from numpy.typing import ArrayLike

from convops._binding.problem import Problem
from convops._binding.problem_file import fold
from convops._errors import Error, InvalidError, UnsupportedError
from convops._onnx import inputs as onnx_inputs
from convops._onnx import shapes as onnx_shapes
from convops._onnx.nodes import attributes, fused_activation, has_operation, node_keys
from convops._onnx.shapes import Layer

__all__ = ["node_keys", "problems"]

_DTYPES: dict[int, str] = {
    onnx.TensorProto.FLOAT: "f32",
    onnx.TensorProto.FLOAT16: "f16",
    onnx.TensorProto.BFLOAT16: "bf16",
}


def problems(
    model: str | os.PathLike[str] | onnx.ModelProto,
    *,
    batch: int | None = None,
    inputs: Mapping[str, Sequence[int]] | None = None,
    values: Mapping[str, ArrayLike] | None = None,
) -> list[dict[str, Any]]:
    """The model's layers as the objects of a problem file, with repeats folded into `count`.

    `inputs` gives the shapes of the model's inputs by name, where it leaves them open. `batch`
    fills in a first dimension that is open; the default is 1. Shapes that cannot be inferred come
    from one run in ONNX Runtime, if that is installed, on inputs that hold `values`, or else ones.
    A warning names the layers that are left out, or are not listed as the model has them.
    """
    copy = onnx.ModelProto()
    copy.CopyFrom(model if isinstance(model, onnx.ModelProto) else _load(model))
    onnx_inputs.fix_shapes(copy.graph, batch, inputs or {})
    onnx_inputs.check_names(copy.graph, values or {})
    if copy.functions:
        copy = onnx.inliner.inline_local_functions(copy)

    layers = onnx_shapes.inferred_layers(copy)
    cause = "a run does not show the shapes inside a branch or a loop"
    if unknown := _unknown(layers):
        folder = None if isinstance(model, onnx.ModelProto) else os.path.dirname(model) or "."
        try:
            feed = onnx_inputs.example(copy.graph, values or {})
            layers = onnx_shapes.observed_layers(copy, layers, feed, folder)
        except UnsupportedError as error:
            cause = str(error)
        if found := len(unknown) - len(_unknown(layers)):
            _warn(
                f"the shapes of {found} layers come from one run, and may depend on its data: "
                "inputs hold ones, unless --value NAME=NUMBERS gives others"
            )
    listed = _problems(layers)
    if unknown := _unknown(layers):
        if not listed:
            raise InvalidError(f"the layers' shapes are not known: {cause}")
        _warn(f"some shapes are not known: {cause}. Left out {_names(unknown)}")
    return fold(listed)


def _load(path: str | os.PathLike[str]) -> onnx.ModelProto:
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except DecodeError:
        model = onnx.ModelProto()
    if not model.HasField("graph"):
        raise InvalidError("the file is not an ONNX model")
    return model


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=3)


def _names(layers: Sequence[Layer]) -> str:
    return ", ".join(repr(layer.name) for layer in layers)


def _unknown(layers: Sequence[Layer]) -> list[Layer]:
    return [layer for layer in layers if has_operation(layer.node) and not layer.is_known]


def _problems(layers: Sequence[Layer]) -> list[tuple[str, Problem]]:
    listed: list[tuple[Layer, Problem]] = []
    for layer in layers:
        if has_operation(layer.node) and not layer.is_known:
            continue
        try:
            listed.append((layer, _problem(layer)))
        except UnsupportedError as error:
            _warn(f"left out node {layer.name!r}: {error}")
        except Error as error:
            raise InvalidError(f"node {layer.name!r}: {error}") from None

    if quantized := [layer for layer, _ in listed if layer.is_quantized]:
        _warn(f"the model quantizes {_names(quantized)}, but they are listed in floating point")
    for layer, _ in listed:
        if fused_activation(layer.node) is None:
            name = attributes(layer.node)["activation"].decode()
            _warn(f"listed node {layer.name!r} without its {name}, which convops cannot fuse")
    return [(layer.name, problem) for layer, problem in listed]


def _problem(layer: Layer) -> Problem:
    node = layer.node
    if not has_operation(node):
        raise UnsupportedError(
            f"convops has no {'.'.join(filter(None, [node.domain, node.op_type]))}"
        )
    element = layer.operands[0].element
    if element not in _DTYPES:
        raise UnsupportedError(f"convops has no {onnx.TensorProto.DataType.Name(element).lower()}")
    return Problem({**node_keys(node, *layer.shapes), "dtype": _DTYPES[element]})
