"""Writes small ONNX models with no package, for the stages that lack onnx, and for malformed ones.

python3 onnx_writer.py FOLDER    writes each of SAMPLES there
"""

import struct
import sys
from pathlib import Path

FLOAT, UINT8, INT64, BOOL = 1, 2, 7, 9
_FORMATS = {FLOAT: "f", UINT8: "B", INT64: "q", BOOL: "?"}


class Tensor(bytes):
    """As an attribute, these two go in fields of their own."""


class Graph(bytes):
    pass


def varint(number):
    number &= 2**64 - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    """A list is a repeated field, and None is one that is left out."""
    if value is None or isinstance(value, list):
        return b"".join(field(number, item) for item in value or [])
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    if isinstance(value, float):
        return varint(number << 3 | 5) + struct.pack("<f", value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def message(fields):
    return b"".join(field(number, value) for number, value in fields.items())


def tensor(name, dims, values, element=FLOAT):
    data = struct.pack(f"<{len(values)}{_FORMATS[element]}", *values)
    return Tensor(message({1: dims, 2: element, 8: name, 9: data}))


def external(name, dims, **entries):
    listed = [message({1: key, 2: str(text)}) for key, text in entries.items()]
    return Tensor(message({1: dims, 2: FLOAT, 8: name, 13: listed, 14: 1}))


def integers(name, *values):
    return tensor(name, [len(values)], values, INT64)


def value(name, shape=None, element=FLOAT):
    """A size that is text is open."""
    dims = [message({2 if isinstance(size, str) else 1: size}) for size in shape or []]
    described = message({1: element, 2: None if shape is None else message({1: dims})})
    return message({1: name, 2: message({1: described})})


def attribute(name, given):
    """A list is of integers."""
    kinds = {float: (2, 1), int: (3, 2), str: (4, 3), Tensor: (5, 4), Graph: (6, 5), list: (8, 7)}
    number, kind = kinds[type(given)]
    return message({1: name, number: given, 20: kind})


def node(op, inputs, outputs, domain=None, **attributes):
    listed = [attribute(*item) for item in attributes.items()]
    return message({1: inputs.split(), 2: outputs.split(), 4: op, 5: listed, 7: domain})


def graph(nodes, inputs, outputs, constants=None):
    ends = [value(name) for name in outputs.split()]
    return Graph(message({1: nodes, 2: "graph", 5: constants, 11: inputs, 12: ends}))


OPSETS = [message({1: "", 2: 18}), message({1: "local", 2: 1})]


def function(name, inputs, outputs, nodes):
    return message(
        {1: name, 4: inputs.split(), 5: outputs.split(), 7: nodes, 9: OPSETS, 10: "local"}
    )


def model(*parts, functions=None):
    """The parts are those of its graph."""
    return message({1: 9, 7: graph(*parts), 8: OPSETS, 25: functions})


WEIGHTS = tensor("w", [2, 2, 3, 3], [0.25] * 36)
IMAGE = value("x", [1, 2, 8, 8])
OPEN_IMAGE = value("x", ["n", 2, "h", "w"])


def conv(x, y):
    return node("Conv", f"{x} w", y, pads=[1, 1, 1, 1])


SAMPLES = {
    # On an image of 0.5, its first result is 2 channels * 4 taps * 0.25 * 0.5, times 3.
    "static": model(
        [conv("x", "a"), node("Relu", "a", "b"), node("Mul", "b three", "y")],
        [IMAGE],
        "y",
        [WEIGHTS, tensor("three", [], [3])],
    ),
    "open": model(
        [
            conv("x", "a"),
            node("MaxPool", "a", "b", kernel_shape=[2, 2], strides=[2, 2]),
            node("Shape", "x", "s", start=0, end=1),
            node("Concat", "s rest", "shape", axis=0),
            node("Reshape", "b shape", "c"),
            node("Softmax", "c", "y"),
        ],
        [OPEN_IMAGE],
        "y",
        [WEIGHTS, integers("rest", -1)],
    ),
    "ramp": model(
        [
            conv("x", "a"),
            node("Shape", "a", "s"),
            node("Gather", "s last", "width"),
            node("Range", "zero width one", "r"),
            node("Cast", "r", "f", to=FLOAT),
            node("Add", "a f", "y"),
        ],
        [OPEN_IMAGE],
        "y",
        [WEIGHTS, *(tensor(n, [], [v], INT64) for n, v in [("last", 3), ("zero", 0), ("one", 1)])],
    ),
    "cut": model(
        [
            conv("x", "a"),
            node("Relu", "a", "b"),
            node("Atan", "b", "c"),
            conv("c", "d"),
            node("Mystery", "d", "e", domain="local"),
            conv("e", "y"),
        ],
        [IMAGE],
        "y",
        [WEIGHTS],
    ),
    "nested": model(
        [
            node("Constant", "", "yes", value=tensor("", [], [True], BOOL)),
            node(
                "If",
                "yes",
                "y",
                then_branch=graph([node("Block", "x w", "t", domain="local")], [], "t"),
                else_branch=graph([node("Identity", "x", "e")], [], "e"),
            ),
        ],
        [IMAGE],
        "y",
        [WEIGHTS],
        functions=[function("Block", "a w", "c", [conv("a", "b"), node("Sigmoid", "b", "c")])],
    ),
    "folded": model(
        [
            node("ConstantOfShape", "dims", "a", value=tensor("", [1], [2])),
            node("Transpose", "a", "b"),
            node("Tile", "b ones", "c"),
            node("Slice", "c first end", "d"),
            node("ReduceL2", "d first", "e"),
            node("Concat", "e e", "f", axis=0),
            node("Split", "f", "g h", num_outputs=2),
            node("Expand", "g ones", "i"),
            node("Where", "no h i", "j"),
            node("Div", "x j", "y"),
        ],
        [IMAGE],
        "y",
        [
            integers("dims", 8, 3),
            integers("ones", 1, 1),
            integers("first", 0),
            integers("end", 2),
            tensor("no", [], [False], BOOL),
        ],
    ),
    "external": model(
        [conv("x", "y")],
        [IMAGE],
        "y",
        [external("w", [2, 2, 3, 3], location="data", offset=3, length=144)],
    ),
    "quantized": model(
        [
            node("QuantizeLinear", "x s z", "q"),
            node("DequantizeLinear", "q s z", "a"),
            node("DequantizeLinear", "codes s z", "w"),
            conv("a", "b"),
            node("Resize", "b none scales", "y", mode="linear"),
        ],
        [IMAGE],
        "y",
        [
            tensor("s", [], [0.1]),
            tensor("z", [], [3], UINT8),
            tensor("none", [0], []),
            tensor("codes", [2, 2, 3, 3], range(36), UINT8),
            tensor("scales", [4], [1, 1, 1.5, 2]),
        ],
    ),
}

if __name__ == "__main__":
    for name, content in SAMPLES.items():
        (Path(sys.argv[1]) / f"{name}.onnx").write_bytes(content)
