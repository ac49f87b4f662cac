"""ONNX's own cases for each operator that the reader folds, with all their inputs made constant."""

import os
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import convops
from convops._graphs import library

DATA = Path(onnx.__file__).parent / "backend/test/data/node"
MANUAL = (Path(__file__).resolve().parents[2] / "docs/onnx.md").read_text()
OPS = set(re.findall(r"`(\w+)`", MANUAL.split("| folded |")[1].split("\n\n")[0])) | {
    "Shape",
    "Size",
}
TYPES = "FLOAT DOUBLE FLOAT16 BFLOAT16 BOOL INT8 UINT8 INT16 UINT16 INT32 UINT32 INT64 UINT64"
ELEMENTS = {getattr(TensorProto, name) for name in TYPES.split()}
NOT_FOLDED = r"cumsum.*(exclusive|reverse)|reduce.*empty_set|scatternd_(add|multiply|max|min)"


def cases():
    for folder in sorted(DATA.iterdir()):
        graph = onnx.load(folder / "model.onnx").graph
        types = {value.type.tensor_type.elem_type for value in (*graph.input, *graph.output)}
        is_folded = len(graph.node) == 1 and graph.node[0].op_type in OPS and types <= ELEMENTS
        if is_folded and not re.search(NOT_FOLDED, folder.name):
            yield graph.node[0].op_type, folder


CASES = list(cases())


def stored(folder, kind):
    return [onnx.load_tensor(path) for path in sorted(folder.glob(f"test_data_set_0/{kind}_*.pb"))]


def test_every_operator_has_cases():
    assert {op for op, _ in CASES} == OPS


@pytest.mark.parametrize("folder", [folder for _, folder in CASES], ids=lambda folder: folder.name)
def test_a_case_folds_to_the_stored_result(folder, tmp_path):
    model = onnx.load(folder / "model.onnx")
    graph = model.graph
    for value, tensor in zip(graph.input, stored(folder, "input"), strict=True):
        tensor.name = value.name
        graph.initializer.append(tensor)
    # A graph gives floats, and is run on an input.
    for value in graph.output:
        graph.node.append(
            helper.make_node("Cast", [value.name], [value.name + ".f"], to=TensorProto.FLOAT)
        )
        value.name += ".f"
    graph.input.append(helper.make_tensor_value_info("unread", TensorProto.FLOAT, [1]))
    path = tmp_path / "model.onnx"
    onnx.save(model, path)

    nodes = library.describe(library.GraphDesc(path=os.fsencode(path)))["graph"]["nodes"]
    assert [node["op"] for node in nodes] == ["identity"] * len(graph.output)
    results = convops.Graph.load(path)(np.zeros(1, np.float32))
    wanted = [numpy_helper.to_array(tensor) for tensor in stored(folder, "output")]
    for result, expected in zip(results if len(wanted) > 1 else [results], wanted, strict=True):
        assert result.shape == expected.shape
        np.testing.assert_allclose(result, expected.astype(np.float32), rtol=1e-3, atol=1e-7)
