"""ONNX's own node cases with their stored outputs, and the layers of a model."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import convops
from convops.onnx import node_keys

OPS = {"Conv", "ConvTranspose", "MaxPool", "AveragePool", "GlobalMaxPool", "GlobalAveragePool"}


def node_cases():
    for path in sorted(Path(onnx.__file__).parent.glob("backend/test/data/node/*/model.onnx")):
        graph = onnx.load(path).graph
        is_float = (
            graph.input and graph.input[0].type.tensor_type.elem_type == onnx.TensorProto.FLOAT
        )
        if len(graph.node) == 1 and graph.node[0].op_type in OPS and is_float:
            yield pytest.param(graph.node[0], path.parent, id=path.parent.name)


CASES = list(node_cases())


def stored(folder, kind):
    paths = sorted(folder.glob(f"test_data_set_0/{kind}_*.pb"))
    return [numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


def test_every_operator_has_cases():
    assert {case.values[0].op_type for case in CASES} == OPS


@pytest.mark.parametrize(("node", "folder"), CASES)
def test_node_case(node, folder):
    inputs, outputs = stored(folder, "input"), stored(folder, "output")
    keys = node_keys(node, *(array.shape for array in inputs[:2]))
    op = keys.pop("op")
    for implied in ["input", "out_channels", "bias", *(["kernel"] if "conv" in op else [])]:
        keys.pop(implied, None)
    result = getattr(convops, op)(*inputs, **keys)
    if len(outputs) == 2:
        result, indices = result
        # ONNX counts through the whole tensor, and may count a plane by columns.
        by_columns = any(a.name == "storage_order" and a.i for a in node.attribute)
        x = inputs[0].swapaxes(2, 3) if by_columns else inputs[0]
        planes = inputs[0].reshape(*x.shape[:2], -1)
        picked = np.take_along_axis(planes, indices.reshape(*x.shape[:2], -1), 2)
        np.testing.assert_array_equal(picked.ravel(), x.ravel()[outputs[1].ravel()])
    assert result.shape == outputs[0].shape
    np.testing.assert_allclose(result, outputs[0], rtol=1e-3, atol=1e-7)  # ONNX's own tolerance


@pytest.fixture
def model(tmp_path):
    weights = numpy_helper.from_array(np.zeros((8, 8, 3, 3), np.float32), "w")
    nodes = [
        helper.make_node("Conv", ["x", "w"], ["a"], name="first", pads=[1, 1, 1, 1]),
        helper.make_node("Conv", ["a", "w"], ["b"], pads=[1, 1, 1, 1]),
        helper.make_node("MaxPool", ["b"], ["y"], name="pool", kernel_shape=[2, 2]),
    ]
    x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["n", 8, 9, 9])
    y = helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)
    onnx.save(
        helper.make_model(helper.make_graph(nodes, "g", [x], [y], [weights])), tmp_path / "m.onnx"
    )
    return tmp_path / "m.onnx"


def shapes(*arguments):
    command = [sys.executable, "-m", "convops", "shapes", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_shapes_folds_repeated_layers(model):
    conv, pool = map(json.loads, shapes(model, "--batch", "4").stdout.splitlines())
    assert (conv["name"], conv["count"], conv["input"], conv["pad"]) == (
        "first",
        2,
        [4, 8, 9, 9],
        [1, 1],
    )
    assert (pool["op"], pool["stride"]) == ("max_pool", [1, 1])


@pytest.mark.parametrize("content", [b"", b"not a model", None])
def test_shapes_refuses_what_is_no_model(model, content):
    model.unlink() if content is None else model.write_bytes(content)
    result = shapes(model)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith(f"{model}: error: ")
