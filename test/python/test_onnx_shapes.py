"""The layers of an ONNX model: python -m convops shapes."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import convops
from convops._binding.problem import Problem
from convops.onnx import problems

CASES = Path(__file__).parents[1] / "cases/onnx"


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


@pytest.fixture
def without_onnxruntime(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)


def parsed(graph, **weights):
    imports = '["": 18, "com.microsoft": 1, "other": 1]'
    model = onnx.parser.parse_model(f"<ir_version: 9, opset_import: {imports}> g {graph}")
    for name, shape in {"w": (2, 2, 1, 1), **weights}.items():
        model.graph.initializer.append(numpy_helper.from_array(np.ones(shape, np.float32), name))
    return model


def inputs_by_name(layers):
    return {layer["name"]: layer["input"] for layer in layers}


READINGS = {
    "ceil-pool-then-conv": [
        {"op": "max_pool", "input": [1, 4, 9, 9], "kernel": 2, "pad": 1, "ceil_mode": True},
        {"input": [1, 4, 5, 5], "out_channels": 6, "kernel": 1},
    ],
    "fused-conv": [
        {"input": [1, 3, 10, 10], "out_channels": 4, "kernel": 3, "pad": 1, "activation": "relu"},
        {"input": [1, 4, 10, 10], "out_channels": 6, "kernel": 1},
    ],
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("stores_inferred_shapes", [False, True])
@pytest.mark.parametrize("name", READINGS)
def test_models_that_onnx_misreads(name, stores_inferred_shapes, without_onnxruntime):
    model = onnx.load(CASES / f"{name}.onnx")
    if stores_inferred_shapes:
        model = onnx.shape_inference.infer_shapes(model)
    read = [Problem(layer).keys() for layer in problems(model)]
    assert read == [Problem(keys).keys() for keys in READINGS[name]]


CEIL = "ceil_mode=1, kernel_shape=[2, 2], strides=[2, 2], pads=[1, 1, 1, 1]"


@pytest.mark.filterwarnings("ignore:left out node")
@pytest.mark.parametrize(
    "nodes",
    [
        f"a = AveragePool<{CEIL}>(x)",
        f"a = LpPool<{CEIL}>(x)",
        f"b, i = MaxPool<{CEIL}>(x) a = Cast<to=1>(i)",
        f"b = MaxPool<{CEIL}>(x) c = Relu(b) a = MaxPool<{CEIL}>(c)",
        f"b = Cast<to=3>(x) c = MaxPool<{CEIL}>(b) a = Cast<to=1>(c)",
        'a = ConvTranspose<auto_pad="SAME_UPPER", strides=[2, 2], output_padding=[1, 1]>(x, k)',
        "a = ConvTranspose<strides=[2, 2], output_shape=[18, 17]>(x, k)",
    ],
)
def test_the_next_layer_has_the_input_that_onnxruntime_gives_it(nodes):
    import onnxruntime

    graph = f"(float[1, 2, 9, 9] x) => (float[n, c, h, v] y) {{ {nodes} y = Conv(a, w) }}"
    model = parsed(graph, k=(2, 2, 3, 3))
    options = onnxruntime.SessionOptions()
    options.enable_mem_reuse = False  # it plans that from the inferred shapes
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    (y,) = session.run(None, {"x": np.ones((1, 2, 9, 9), np.float32)})
    assert inputs_by_name(problems(model))["y"] == list(y.shape)


def test_a_fused_conv_keeps_its_addend_and_its_activation():
    model = parsed("""(float[1, 2, 9, 9] x) => (float y) {
        a = com.microsoft.FusedConv<activation="Clip", activation_params=[0.0, 4.0]>(x, w, "", x)
        y = com.microsoft.FusedConv<activation="HardSigmoid">(a, w) }""")
    with pytest.warns(UserWarning, match="'y' without its HardSigmoid"):
        first, second = problems(model)
    assert (first["addend"], first["activation"]) == (True, {"kind": "clamp", "min": 0, "max": 4})
    assert "bias" not in first
    assert "activation" not in second


def test_quantized_layers_are_named():
    model = parsed("""(int8[1, 2, 9, 9] q, float s) => (float y) {
        x = DequantizeLinear(q, s) a = Conv(x, w) y = Conv(a, w) }""")
    with pytest.warns(UserWarning, match="quantizes 'a', but they are listed in floating point"):
        assert problems(model)[0]["count"] == 2


CROPPED = """(float[1, 2, 9, 9] x, int64[1] rows) => (float y)
    <int64[1] zero = {0}, int64[1] two = {2}> {
    a = Conv(x, w) b = Slice(a, zero, rows, two) y = Conv(b, w) }"""


@pytest.mark.parametrize(("flags", "rows"), [((), 1), (("--value", "rows=5"), 5)])
def test_a_run_gives_shapes_that_depend_on_data(flags, rows, tmp_path):
    onnx.save(parsed(CROPPED), tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    result = shapes(tmp_path / "m.onnx", *flags)
    layers = map(json.loads, result.stdout.splitlines())
    assert inputs_by_name(layers) == {"a": [1, 2, 9, 9], "y": [1, 2, rows, 9]}
    assert "may depend on its data" in result.stderr


def test_without_a_run_what_is_not_known_is_named(without_onnxruntime):
    with pytest.warns(UserWarning, match="not known.*onnxruntime. Left out 'y'$") as caught:
        assert inputs_by_name(problems(parsed(CROPPED))) == {"a": [1, 2, 9, 9]}
    assert "--input" not in str(caught[0].message)


UNKNOWN_OPERATOR = """(float[1, 2, 9, 9] x) => (float y) {
    a = Conv(x, w) b = other.Shrink(a) y = Conv(b, w) }"""


def test_a_run_that_fails_is_reported():
    with pytest.warns(UserWarning, match="not known: ONNX Runtime could not run.*Shrink"):
        assert list(inputs_by_name(problems(parsed(UNKNOWN_OPERATOR)))) == ["a"]


def test_stored_shapes_reach_past_an_unknown_operator():
    model = parsed(UNKNOWN_OPERATOR)
    stored = helper.make_tensor_value_info("b", onnx.TensorProto.FLOAT, [1, 2, 4, 4])
    model.graph.value_info.append(stored)
    assert inputs_by_name(problems(model))["y"] == [1, 2, 4, 4]


def test_only_the_flags_that_are_missing_are_advised():
    model = parsed("""(float[1, 2, h, v] x, float[1, 2, i, j] z) => (float y) {
        a = Mul(x, z) b = Concat<axis=2>(a, z) y = Conv(b, w) }""")
    with pytest.raises(convops.InvalidError, match=r"so give --input z=SHAPE$"):
        problems(model, inputs={"x": [1, 2, 4, 4]})


def test_a_piper_voice_is_listed_in_full(download):
    path = download("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
    values = {"input_lengths": 5, "scales": [0, 1, 0]}
    with pytest.warns(UserWarning, match="come from one run"):
        layers = problems(path, inputs={"input": [1, 5]}, values=values)
    nodes = onnx.load(path).graph.node
    assert sum(layer["count"] for layer in layers) == sum("Conv" in node.op_type for node in nodes)
    # The decoder makes 256 samples of each frame.
    first = next(layer for layer in layers if layer["op"] == "conv_transpose")
    assert layers[-1]["input"][2] == 256 * first["input"][2]
