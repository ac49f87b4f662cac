"""ONNX's own node cases with their stored outputs."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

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
