"""The shapes that an ONNX model's convolution and pooling nodes work on.

ONNX's shape inference is wrong for some of these nodes, such as pooling with ceil_mode, and does
not know FusedConv. So the library works out each one's output, and inference goes on from there.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import onnx
from numpy.typing import NDArray

from convops._binding.problem import Problem
from convops._errors import Error, InvalidError, UnsupportedError
from convops._onnx.nodes import STANDARD_DOMAINS, has_operation, node_keys

# Inference reads the values of shapes, axes and scales, which are short. Weights only slow it.
_MAX_INFERRED_ELEMENTS = 1024
# Operators that convops lacks, and one that it has with the same output shape.
_SHAPED_LIKE = {"LpPool": "AveragePool"}
# The prefix of an output that a stand-in has taken over.
_REPLACED = "convops.replaced:"
_FATAL_ONLY = 4  # ONNX Runtime's log level


class TensorType(NamedTuple):
    element: int = onnx.TensorProto.UNDEFINED
    shape: list[int] | None = None  # None unless it is known in full


class Layer(NamedTuple):
    """A node that convolves or pools, whether or not convops can."""

    name: str
    node: onnx.NodeProto
    graph: onnx.GraphProto
    operands: list[TensorType]  # the input, and any weights
    output: TensorType
    is_quantized: bool

    @property
    def is_known(self) -> bool:
        return bool(self.operands) and all(type.element and type.shape for type in self.operands)

    @property
    def shapes(self) -> list[list[int]]:
        return [type.shape or [] for type in self.operands]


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
        for inner in _subgraphs(node):
            forget_shapes(inner)


def _subgraphs(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def _types(graph: onnx.GraphProto) -> dict[str, TensorType]:
    values = *graph.value_info, *graph.output, *graph.input
    types = {value.name: tensor_type(value) for value in values}
    return types | {t.name: TensorType(t.data_type, list(t.dims)) for t in graph.initializer}


def _layers(
    graph: onnx.GraphProto, outer_types: dict[str, TensorType], outer_quantized: set[str]
) -> Iterator[Layer]:
    types, quantized = outer_types | _types(graph), set(outer_quantized)
    for node in graph.node:
        for inner in _subgraphs(node):
            yield from _layers(inner, types, quantized)
        if node.op_type == "DequantizeLinear":
            quantized.update(node.output)
        if node.output and ("Conv" in node.op_type or "Pool" in node.op_type):
            yield Layer(
                name=node.name or node.output[0].removeprefix(_REPLACED),
                node=node,
                graph=graph,
                operands=[types.get(name, TensorType()) for name in node.input[:2]],
                output=types.get(node.output[0], TensorType()),
                is_quantized=not quantized.isdisjoint(node.input[:2]),
            )


def _true_output_shape(layer: Layer) -> list[int] | None:
    node = onnx.NodeProto()
    node.CopyFrom(layer.node)
    if node.domain in STANDARD_DOMAINS:
        node.op_type = _SHAPED_LIKE.get(node.op_type, node.op_type)
    if not (layer.is_known and has_operation(node)):
        return None
    try:
        return list(Problem(node_keys(node, *layer.shapes)).keys()["output"])
    except Error:
        return None  # it is reported when the layer is listed


def _insert_stand_ins(layer: Layer, shape: Sequence[int]) -> None:
    """Hands the node's outputs over to nodes whose shape is an attribute."""
    node, nodes = layer.node, layer.graph.node
    position = list(nodes).index(node) + 1
    elements = layer.operands[0].element, onnx.TensorProto.INT64  # values, and indices
    for index, (name, element) in enumerate(zip(list(node.output), elements, strict=False)):
        if name:
            node.output[index] = _REPLACED + name
            stand_in = onnx.helper.make_node("RandomNormal", [], [name], shape=shape, dtype=element)
            nodes.insert(position, stand_in)


def _correct_first_wrong_output(model: onnx.ModelProto) -> bool:
    for layer in _layers(model.graph, {}, set()):
        if layer.node.output[0].startswith(_REPLACED):
            continue
        shape = _true_output_shape(layer)
        if shape and shape != layer.output.shape:
            _insert_stand_ins(layer, shape)
            return True
    return False


def _infer(model: onnx.ModelProto, given: Sequence[onnx.ValueInfoProto]) -> onnx.ModelProto:
    while True:
        forget_shapes(model.graph)
        model.graph.value_info.extend(given)
        try:
            model = onnx.shape_inference.infer_shapes(model, data_prop=True)
        except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError) as error:
            raise InvalidError(f"ONNX cannot infer the model's shapes: {error}") from None
        if not _correct_first_wrong_output(model):
            return model


def inferred_layers(original: onnx.ModelProto) -> list[Layer]:
    """The layers, with the shapes that follow from those of the model's inputs."""
    model = onnx.ModelProto()
    model.CopyFrom(original)
    for tensor in model.graph.initializer:
        if math.prod(tensor.dims) > _MAX_INFERRED_ELEMENTS:
            tensor.ClearField("raw_data")
    model = _infer(model, [])

    # Stored shapes may reach past operators that ONNX does not know. But they may also be the work
    # of its inference, so they count only if none is seen to be wrong.
    types = _types(model.graph)
    stored = [value for value in original.graph.value_info if tensor_type(value).shape]
    inferred = [(value, types.get(value.name, TensorType()).shape) for value in stored]
    agrees = all(shape in (None, tensor_type(value).shape) for value, shape in inferred)
    if agrees and (more := [value for value, shape in inferred if shape is None]):
        model = _infer(model, more)
    return list(_layers(model.graph, {}, set()))


def observed_layers(
    model: onnx.ModelProto,
    layers: Sequence[Layer],
    feed: Mapping[str, NDArray[Any]],
    weights_folder: str | None,
) -> list[Layer]:
    """The same layers, with the shapes of one run in ONNX Runtime. It changes `model`."""
    try:
        import onnxruntime
    except ModuleNotFoundError:
        raise UnsupportedError(
            "they depend on data, or on an operator that ONNX does not know. One run would show "
            "them, which needs the package onnxruntime"
        ) from None
    computed = {name for node in model.graph.node for name in node.output}
    names = sorted({name for layer in layers for name in layer.node.input[:2]} & computed)
    if not names:
        return list(layers)
    forget_shapes(model.graph)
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
        arrays = session.run(names, feed)
    except Exception as error:  # its exceptions have no base of their own
        raise UnsupportedError(f"ONNX Runtime could not run the model ({error})") from None

    seen = {
        name: TensorType(onnx.helper.np_dtype_to_tensor_dtype(array.dtype), list(array.shape))
        for name, array in zip(names, arrays, strict=True)
    }
    return [
        layer._replace(operands=list(map(seen.get, layer.node.input, layer.operands)))
        for layer in layers
    ]
