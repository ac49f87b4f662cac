"""The library's list of a model's layers, with help where it cannot work out their shapes."""

import math
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import onnx
from numpy.typing import NDArray

from convops._errors import InvalidError, UnsupportedError
from convops._graphs import library as g
from convops._onnx.inputs import forget_shapes

# One of the `layers` of convops_graph_describe.
Layer = dict[str, Any]

# Shapes depend on the values of sizes, axes and scales, which are short.
_MAX_PARAMETER_ELEMENTS = 1024
_FATAL_ONLY = 4  # ONNX Runtime's log level


def is_unknown(layer: Layer) -> bool:
    return bool(layer["outcome"] == "unknown_shape")


def _without_weights(original: onnx.ModelProto) -> onnx.ModelProto:
    """They become inputs, so that they need neither be copied nor be found."""
    model = onnx.ModelProto()
    model.CopyFrom(original)
    graph = model.graph
    inputs = {value.name for value in graph.input}
    for index, tensor in reversed(list(enumerate(graph.initializer))):
        is_external = tensor.data_location == onnx.TensorProto.EXTERNAL
        if is_external or math.prod(tensor.dims) > _MAX_PARAMETER_ELEMENTS:
            if tensor.name not in inputs:
                value = onnx.helper.make_tensor_value_info(
                    tensor.name, tensor.data_type, tensor.dims
                )
                graph.input.append(value)
            del graph.initializer[index]
    return model


def described_layers(model: onnx.ModelProto) -> list[Layer]:
    with tempfile.TemporaryDirectory(prefix="convops-") as folder:
        path = Path(folder) / "model.onnx"
        path.write_bytes(model.SerializeToString())
        try:
            return list(g.describe(g.GraphDesc(path=os.fsencode(path)))["layers"])
        except (InvalidError, UnsupportedError) as error:
            raise type(error)(str(error).removeprefix(f"{path}: ")) from None


def inferred_layers(original: onnx.ModelProto) -> list[Layer]:
    """ONNX's inference reaches past more operators. The library stops believing it at its first
    mistake, as after a pooling with ceil_mode."""
    model = _without_weights(original)
    layers = described_layers(model)
    if not any(map(is_unknown, layers)):
        return layers
    try:
        model = onnx.shape_inference.infer_shapes(model, data_prop=True)
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError) as error:
        raise InvalidError(f"ONNX cannot infer the model's shapes: {error}") from None
    return described_layers(model)


def _run(
    model: onnx.ModelProto,
    names: list[str],
    feed: Mapping[str, NDArray[Any]],
    weights_folder: str | None,
) -> list[NDArray[Any]]:
    try:
        import onnxruntime
    except ModuleNotFoundError:
        raise UnsupportedError(
            "they depend on data, or on an operator that ONNX does not know. One run would show "
            "them, which needs the package onnxruntime"
        ) from None
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = _FATAL_ONLY
    if weights_folder:
        key = "session.model_external_initializers_file_folder_path"
        options.add_session_config_entry(key, weights_folder)
    try:
        providers = ["CPUExecutionProvider"]
        session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers)
        return list(session.run(names, feed))
    except Exception as error:  # its exceptions have no base of their own
        raise UnsupportedError(f"ONNX Runtime could not run the model ({error})") from None


def observed_layers(
    model: onnx.ModelProto,
    layers: list[Layer],
    feed: Mapping[str, NDArray[Any]],
    weights_folder: str | None,
) -> list[Layer]:
    """The same layers, with the shapes of one run in ONNX Runtime. It changes `model`."""
    nodes = model.graph.node
    unknown = {layer["name"] for layer in layers if is_unknown(layer)}
    wanted = [node for node in nodes if (node.name or node.output[0]) in unknown]
    computed = {name for node in nodes for name in node.output}
    names = sorted({name for node in wanted for name in node.input[:2]} & computed)
    if not names:
        return layers
    forget_shapes(model.graph)
    for name, array in zip(names, _run(model, names, feed, weights_folder), strict=True):
        element = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        value = onnx.helper.make_tensor_value_info(name, element, array.shape)
        model.graph.value_info.append(value)
    seen = {layer["name"]: layer for layer in described_layers(_without_weights(model))}
    return [seen.get(layer["name"], layer) if is_unknown(layer) else layer for layer in layers]
