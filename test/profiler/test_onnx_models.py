"""The commands on ONNX models, and the files that the reader refuses."""

import json
import os

import onnx_writer as w
import pytest
from conftest import assert_has
from onnx_writer import IMAGE, SAMPLES, WEIGHTS, conv, model, node


@pytest.fixture
def save(tmp_path):
    def write(content, name="model.onnx"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
        return name

    return write


@pytest.mark.parametrize("name", ["model.onnx", "MODEL.ONNX", "3f2a9c"])
def test_a_model_is_known_by_its_extension_or_its_start(profiler, save, name):
    rows = profiler.rows("show", save(SAMPLES["static"], name))
    assert_has(rows, {"op": "conv", "input": [1, 2, 8, 8], "activation": "relu"})


@pytest.mark.parametrize("name", ["static", "cut"])
def test_every_command_takes_a_model(profiler, save, name):
    path = save(SAMPLES[name])
    assert profiler.row("verify", path)["ok"]
    assert profiler.rows("list", path)[0]["instances"]
    assert profiler.row("tune", path, "--threads", 1)["shape"] == "1x2x8x8"
    steps = profiler.row("bench", path, "--threads", 1, "--rounds", 1)["steps"]
    assert {step["source"] for step in steps if "conv" in step["kind"]} == {"db"}


@pytest.mark.parametrize("name", ["open", "ramp"])
def test_open_sizes_come_from_the_flags(profiler, save, name):
    path = save(SAMPLES[name])
    assert "give --shape x=SIZES" in profiler.refusal("show", path)
    rows = profiler.rows("show", path, "--shape", "1x2x6x10", "--batch", 3)
    assert rows[0]["input"] == [3, 2, 6, 10]
    assert "sizes do not fit together" in profiler.refusal("show", path, "--shape", "1x5x6x10")


def test_an_open_batch_is_one(profiler, save):
    path = save(model([conv("x", "y")], [w.value("x", ["n", 2, 8, 8])], "y", [WEIGHTS]))
    assert profiler.row("show", path)["input"] == [1, 2, 8, 8]


def test_the_operators_in_the_way_are_listed_and_the_other_layers_kept(profiler, save):
    result = profiler.run("show", save(SAMPLES["cut"]), "--json")
    assert "these operators are in the way: Atan, local.Mystery\n" in result.stderr
    assert "1 of its 3 layers are left out" in result.stderr
    assert len(result.stdout.splitlines()) == 2


def test_the_layers_of_both_branches_are_kept(profiler, save):
    branches = {
        "then_branch": w.graph([conv("x", "t")], [], "t"),
        "else_branch": w.graph([node("MaxPool", "x", "t", kernel_shape=[2, 2])], [], "t"),
    }
    inputs = [IMAGE, w.value("c", [], w.BOOL)]
    path = save(model([node("If", "c", "y", **branches)], inputs, "y", [WEIGHTS]))
    assert {row["op"] for row in profiler.rows("show", path)} == {"conv", "max_pool"}


def test_a_length_that_depends_on_data_is_assumed(profiler, save):
    nodes = [node("Range", "zero frames one", "r"), node("Mul", "x r", "a"), conv("a", "y")]
    inputs = [w.value("x", [1, 2, 8, 1]), w.value("frames", [])]
    constants = [WEIGHTS, w.tensor("zero", [], [0]), w.tensor("one", [], [1])]
    result = profiler.run("show", save(model(nodes, inputs, "y", constants)), "--json")
    assert "depends on data is taken to be 128" in result.stderr
    assert json.loads(result.stdout)["input"] == [1, 2, 8, 128]


def relu_with(*constants):
    return model([node("Relu", "x", "y")], [IMAGE], "y", list(constants))


def nested(depth):
    inner = w.graph([], [], "x")
    for _ in range(depth):
        inner = w.graph([node("If", "x", "y", then_branch=inner)], [], "y")
    return model([node("If", "x", "y", then_branch=inner)], [IMAGE], "y")


def doubling_calls(levels):
    functions = [w.function("F0", "a", "c", [node("Identity", "a", "c")])]
    for level in range(levels):
        calls = [node(f"F{level}", *ends, domain="local") for ends in ("ab", "bc")]
        functions.append(w.function(f"F{level + 1}", "a", "c", calls))
    return model([node(f"F{levels}", "x", "y", domain="local")], [IMAGE], "y", functions=functions)


CALL = node("F", "x", "y", domain="local")
REFUSED = {
    "it is empty": b"",
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
    "own .ort format": b"\x14\0\0\0ORTM\0\0\0\0",
    "not an ONNX model": b"<!DOCTYPE html><title>Not found</title>",
    "cut short, or": SAMPLES["static"][:100],
    "names no opset": w.message({1: 9, 7: w.graph([conv("x", "y")], [IMAGE], "y", [WEIGHTS])}),
    "make a cycle": model([node("Add", "x y", "a"), node("Relu", "a", "y")], [IMAGE], "y"),
    '"w" is no input, constant': model([conv("x", "y")], [IMAGE], "y"),
    '"y" is defined twice': model([node("Relu", "x", "y")] * 2, [IMAGE], "y"),
    "it has no kernel_shape": model([node("MaxPool", "x", "y")], [IMAGE], "y"),
    "takes 8 bytes, but it holds 4": relu_with(w.tensor("c", [2], [1])),
    "has 2 elements, but it holds 1": relu_with(w.message({1: [2], 2: w.FLOAT, 4: 1.0})),
    "size (-1) must be at least 0": relu_with(w.tensor("c", [-1], [])),
    "shape has over 72057594037927936": relu_with(w.tensor("c", [2**40] * 2, [])),
    "rank is over the limit of 16": relu_with(w.tensor("c", [1] * 17, [1])),
    "over the limit of 4096": relu_with(w.tensor("c" * 4097, [], [1])),
    "over 65536 nodes": model([node("Relu", "x", "y")] * 65537, [IMAGE], "y"),
    "over 262144 inputs": model([node("Sum", "x " * 262145, "y")], [IMAGE], "y"),
    "over 4194304 fields": b"\x08\x09" * (2**22 + 1),
    "its graphs nest over 32": nested(32),
    "functions and graphs nest over 32": model(
        [CALL], [IMAGE], "y", functions=[w.function("F", "x", "y", [CALL])]
    ),
    "inlined, it has over 65536 nodes": doubling_calls(30),
    "elements so far, over the limit of 3355": model(
        [node("ConstantOfShape", "s", "y")], [IMAGE], "y", [w.integers("s", 2**20, 2**20)]
    ),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_bad_file_is_refused_with_its_cause(profiler, save, cause):
    message = profiler.refusal("show", save(REFUSED[cause]))
    assert "model.onnx: " in message
    assert cause in message


def test_a_file_past_protobufs_limit_is_refused(profiler, save, tmp_path):
    os.truncate(tmp_path / save(SAMPLES["static"]), 2**31)  # it is sparse
    assert "over the limit of 2147483647" in profiler.refusal("show", "model.onnx")


def reading(location, **entries):
    weights = w.external("w", [2, 2, 3, 3], location=location, **entries)
    return model([conv("x", "y")], [IMAGE], "y", [weights])


def test_external_data_must_be_in_the_models_folder(profiler, save, tmp_path):
    save(bytes(144), "outside")
    save(bytes(144), "m/data")
    (tmp_path / "m/link").symlink_to("../outside")
    (tmp_path / "m/up").symlink_to("..")
    (tmp_path / "m/inner_link").symlink_to("data")
    for location in ["data", "./data", "inner_link"]:
        assert profiler.rows("show", save(reading(location), "m/model.onnx"))
    for location in ["../outside", "../m/data", tmp_path / "m/data", "link", "up/outside", ""]:
        path = save(reading(location), "m/model.onnx")
        assert "must be a file in the model's folder" in profiler.refusal("show", path)


def test_a_model_and_its_data_may_be_links_into_one_folder(profiler, save, tmp_path):
    (tmp_path / "snapshot").mkdir()
    for name, content in {"model.onnx": reading("data"), "data": bytes(144)}.items():
        (tmp_path / "snapshot" / name).symlink_to(tmp_path / save(content, f"blobs/{len(content)}"))
    assert profiler.rows("show", "snapshot/model.onnx")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (reading("absent"), "external data is missing: cannot read ./absent"),
        (reading("pipe"), "it is not a regular file"),
        (reading("data", offset=1), "is cut short"),
        (reading("data", offset=2**64 - 1), "is cut short"),
        (reading("data", offset=-1), "must be a whole number"),
        (reading("data", length=100), "its external data has 100"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_external_data_is_refused(profiler, save, tmp_path, content, cause):
    save(bytes(144), "data")
    os.mkfifo(tmp_path / "pipe")
    assert cause in profiler.refusal("show", save(content))
