"""One convolution or pooling node of ONNX as the keys of a problem."""

from collections.abc import Mapping, Sequence
from typing import Any

import onnx

from convops._binding.problem import Problem, weight_keys
from convops._errors import InvalidError

STANDARD_DOMAINS = ("", "ai.onnx")

_OPS = {
    "Conv": "conv",
    "FusedConv": "conv",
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
# FusedConv's activations, and the names of their `activation_params`.
_FUSED_ACTIVATIONS = {
    "": ("none", ()),
    "Relu": ("relu", ()),
    "Sigmoid": ("sigmoid", ()),
    "Tanh": ("tanh", ()),
    "HardSwish": ("hardswish", ()),
    "LeakyRelu": ("leaky_relu", ("slope",)),
    "Clip": ("clamp", ("min", "max")),
}


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {item.name: onnx.helper.get_attribute_value(item) for item in node.attribute}


def has_operation(node: onnx.NodeProto) -> bool:
    """Whether `node_keys` takes it. ONNX Runtime writes FusedConv into the models it optimises."""
    domains = ("com.microsoft",) if node.op_type == "FusedConv" else STANDARD_DOMAINS
    return node.op_type in _OPS and node.domain in domains


def fused_activation(node: onnx.NodeProto) -> dict[str, Any] | str | None:
    """The `activation` of a FusedConv's problem, or None if convops has no such activation."""
    given = attributes(node)
    name = given.get("activation", b"").decode()
    if name not in _FUSED_ACTIVATIONS:
        return None
    kind, parameters = _FUSED_ACTIVATIONS[name]
    values = dict(zip(parameters, given.get("activation_params", ()), strict=False))
    return {"kind": kind, **values} if values else kind


def node_keys(
    node: onnx.NodeProto, input: Sequence[int], weights: Sequence[int] = ()
) -> dict[str, Any]:
    """The keys of a node's problem on operands of these shapes, without the dtype."""
    given = attributes(node)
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
        keys.update(weight_keys(op, list(weights), keys.get("groups")), bias=any(node.input[2:3]))
        if node.op_type == "FusedConv":
            keys.update(addend=any(node.input[3:]), activation=fused_activation(node) or "none")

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
