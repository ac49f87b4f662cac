"""ONNX's own cases for each operator that the plugin claims, with no provider to fall back on,
and through the library's own reader."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx_sessions import plugin, stock

import convops

ROOT = Path(__file__).resolve().parents[2]
DATA = Path(onnx.__file__).parent / "backend/test/data"

# The first column of the manual's table of operators.
MANUAL = (ROOT / "docs/onnxruntime.md").read_text().split("## Operators")[1].split("\n#")[0]
OPS = set(re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|(.*?)\|", MANUAL, re.MULTILINE))))
# These take any input at run time. The others take all but the first as constants.
VARIABLE_OPERANDS = {
    *("Add", "Sub", "Mul", "Div", "Sum", "Mean", "Min", "Max", "Concat", "Where"),
    *("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "And", "Or", "Xor"),
    *("Conv", "ConvTranspose", "DeformConv", "InstanceNormalization", "GroupNormalization"),
}
# Each case of these runs twice, with the later inputs constant and not.
EITHER_OPERANDS = {"Gemm", "LayerNormalization", "MatMul", "Pow", "RMSNormalization"}
TAKE_BYTES = {"And", "Cast", "ConvInteger", "DequantizeLinear", "MaxPool", "Not", "Or", "Where"}
TAKE_BYTES |= {"QLinearConv", "QLinearMatMul", "Xor", "Equal", "Greater", "Less"}

# The forms that are left to ONNX Runtime: a pattern of names, and the reason in the log.
LEFT = {
    r"training_mode": "it is in training mode",
    r"min_greater_than_max": "its bounds are not in order",
    r"with_argmax_2d_precomputed_strides": "its indices are column-major",
    r"resize.*antialias": "it antialiases",
    r"resize.*exclude_outside": "it excludes what lies outside",
    r"resize.*crop": "tf_crop_and_resize",
    r"resize.*_not_": "it keeps an aspect ratio",
    r"resize.*_symmetric": "half_pixel_symmetric",
    r"resize_downsample_scales_.*_align": "it aligns corners at a fractional scale",
    r"resize_downsample_scales_nearest": "its scale may be inexact in f32",
    r"quantizelinear_blocked_(asymmetric)?$|dequantizelinear_blocked": "a scale for each block",
    r"quantizelinear_(e\d|float4|u?int(2|4|16)|blocked_symmetric)": "convops lacks the type",
    r"cast.*(DOUBLE|FLOAT8|FLOAT4|INT4|INT2|STRING)": "convops lacks the type",
    r"pow_types_float32_(int64|uint)": "convops lacks the type",
    r"where_long|test_equal(_bcast|_string.*)?$": "it works on integers",
    r"(equal|greater|less)_u?int(16|32|64)": "it works on integers",
}


def cases():
    folders = [*DATA.glob("node/*"), *DATA.glob("pytorch-converted/test_Conv*")]
    for folder in sorted(folders):
        graph = onnx.load(folder / "model.onnx").graph
        if len(graph.node) != 1 or graph.node[0].op_type not in OPS or "castlike" in folder.name:
            continue
        if "BFLOAT16" in folder.name:  # ONNX Runtime's Python API has no such arrays
            continue
        op = graph.node[0].op_type
        if op in TAKE_BYTES or graph.input[0].type.tensor_type.elem_type == onnx.TensorProto.FLOAT:
            yield op, folder


def reason_to_leave(folder):
    return next((why for names, why in LEFT.items() if re.search(names, folder.name)), None)


CASES = list(cases())
CLAIMED = [folder for _, folder in CASES if not reason_to_leave(folder)]
TWICE = [folder for op, folder in CASES if op in EITHER_OPERANDS and folder in CLAIMED]
UNCLAIMED = [folder for _, folder in CASES if reason_to_leave(folder)]


def stored(folder, kind):
    paths = sorted(folder.glob(f"test_data_set_0/{kind}_*.pb"))
    return [numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


def load(folder, makes_constants=True):
    """The model, with its parameters made constant as in a real one, and its feed."""
    model = onnx.load(folder / "model.onnx")
    graph, node = model.graph, model.graph.node[0]
    feed = dict(zip((value.name for value in graph.input), stored(folder, "input"), strict=False))
    if makes_constants and node.op_type not in VARIABLE_OPERANDS:
        model.ir_version = max(model.ir_version, 4)  # before, a constant had to be an input too
        for value in graph.input[1:]:
            graph.initializer.append(numpy_helper.from_array(feed.pop(value.name), value.name))
        del graph.input[1:]
    if node.op_type == "LayerNormalization":  # its statistics serve only training
        del node.output[1:], graph.output[1:]
    return model, feed


def unbounded_product(*operands):
    a, a_scale, a_zero, b, b_scale, b_zero, scale, zero = (x.astype(np.float64) for x in operands)
    return (a - a_zero) @ (b - b_zero) * a_scale * b_scale / scale + zero


def test_every_operator_has_cases():
    assert {op for op, folder in CASES if folder in CLAIMED} == OPS - {
        "GlobalLpPool"
    }  # ONNX has none


def run_in_plugin(model, feed, _):
    return plugin(model, alone=True, optimize=False, threads=1).run(None, feed)


def run_from_file(model, feed, scratch):
    onnx.save(model, scratch / "model.onnx")
    graph = convops.Graph.load(scratch / "model.onnx")
    arrays = [feed[name] for name in graph.input_names]
    results = graph(*(x.view(np.uint8) if x.dtype == bool else x for x in arrays), threads=1)
    results = results if isinstance(results, tuple) else [results]
    return [
        y.view(bool) if output.type.tensor_type.elem_type == onnx.TensorProto.BOOL else y
        for y, output in zip(results, model.graph.output, strict=True)
    ]


@pytest.mark.parametrize("run", [run_in_plugin, run_from_file])
@pytest.mark.parametrize(
    ("folder", "makes_constants"),
    [
        *(pytest.param(folder, True, id=folder.name) for folder in CLAIMED),
        *(pytest.param(folder, False, id=f"{folder.name}_variable") for folder in TWICE),
    ],
)
def test_a_claimed_case_gives_the_stored_result(folder, makes_constants, run, tmp_path):
    results = run(*load(folder, makes_constants), tmp_path)
    wanted = stored(folder, "output")
    if re.search("qlinearmatmul_.D_int8", folder.name):  # these store codes that wrapped round
        codes = unbounded_product(*stored(folder, "input"))
        wanted[0] = np.where(codes < -128, np.int8(-128), wanted[0])
    if "unpool_export_with_output_shape" in folder.name:  # ONNX Runtime counts indices within it
        wanted = stock(load(folder)[0]).run(None, load(folder)[1])
    if "l2normalization" in folder.name:  # ONNX Runtime makes 0 of 0 / 0
        wanted[0] = np.nan_to_num(wanted[0])
    for result, expected in zip(results, wanted, strict=False):
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
        if np.issubdtype(expected.dtype, np.integer):
            np.testing.assert_array_equal(result, expected)
        np.testing.assert_allclose(result, expected, rtol=1e-3, atol=1e-7)  # ONNX's own tolerance


@pytest.mark.parametrize("folder", UNCLAIMED, ids=lambda folder: folder.name)
def test_another_case_is_left_with_its_reason(folder, capfd):
    with pytest.raises(Exception, match="fallback to CPU EP has been explicitly disabled"):
        plugin(load(folder)[0], alone=True, optimize=False, threads=1, log=1)
    assert re.search(f"convops left .*({reason_to_leave(folder)})", capfd.readouterr().err)
