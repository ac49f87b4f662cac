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
from convops._errors import InvalidError, UnsupportedError
from convops._onnx import inputs as onnx_inputs
from convops._onnx.layers import (
    Layer,
    described_layers,
    inferred_layers,
    is_unknown,
    observed_layers,
)

__all__ = ["node_keys", "problems"]

# Those of a problem's keys that a node does not decide, or decides only if it is a FusedConv.
_OTHER_KEYS = {"direction", "dtype", "layout", "output", "alpha", "beta", "operands"}
_FUSED_KEYS = {"addend", "activation"}


def node_keys(
    node: onnx.NodeProto, input: Sequence[int], weights: Sequence[int] = ()
) -> dict[str, Any]:
    """The keys of a node's problem on operands of these shapes, without the dtype."""
    alone = onnx.NodeProto()
    alone.CopyFrom(node)
    alone.input[:] = [name and f"input {index}" for index, name in enumerate(node.input)]
    bias, addend = [None], [None] * len(input)
    shapes: list[Sequence[int | None]] = [list(input), list(weights), bias, addend]
    operands = [
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
        for name, shape in zip(alone.input, shapes, strict=False)
        if name
    ]
    graph = onnx.helper.make_graph(
        [alone], "node", operands, [onnx.ValueInfoProto(name=node.output[0])]
    )
    opsets = [onnx.helper.make_opsetid(node.domain, onnx.defs.onnx_opset_version())]
    layers = described_layers(onnx.helper.make_model(graph, opset_imports=opsets))
    if not layers:
        raise UnsupportedError(f"{node.op_type} is no convolution or pooling")
    if "problem" not in layers[0]:
        error = UnsupportedError if layers[0]["outcome"] == "unsupported" else InvalidError
        raise error(layers[0].get("detail", "the sizes must be at least 0"))
    left_out = _OTHER_KEYS if node.op_type == "FusedConv" else _OTHER_KEYS | _FUSED_KEYS
    return {key: value for key, value in layers[0]["problem"].items() if key not in left_out}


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

    layers = inferred_layers(copy)
    cause = "a run does not show the shapes inside a branch or a loop"
    if unknown := _unknown(layers):
        folder = None if isinstance(model, onnx.ModelProto) else os.path.dirname(model) or "."
        try:
            feed = onnx_inputs.example(copy.graph, values or {})
            layers = observed_layers(copy, layers, feed, folder)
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
    return ", ".join(repr(layer["name"]) for layer in layers)


def _unknown(layers: Sequence[Layer]) -> list[Layer]:
    return list(filter(is_unknown, layers))


def _problems(layers: Sequence[Layer]) -> list[tuple[str, Problem]]:
    for layer in layers:
        if layer["outcome"] == "invalid":
            raise InvalidError(f"node {layer['name']!r}: {layer['detail']}")
        if layer["outcome"] == "unsupported":
            _warn(f"left out node {layer['name']!r}: {layer['detail']}")
        elif "detail" in layer:
            _warn(f"listed node {layer['name']!r} {layer['detail']}")
    if quantized := [layer for layer in layers if layer["outcome"] == "dequantized"]:
        _warn(f"the model quantizes {_names(quantized)}, but they are listed in floating point")
    return [(layer["name"], Problem(layer["problem"])) for layer in layers if "problem" in layer]
