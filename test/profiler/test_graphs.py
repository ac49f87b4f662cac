"""bench, tune, verify and show on graph files."""

import csv
import io
import json
import math
import random
import re
import struct
import subprocess

import pytest

SHAPES = {"a.w": [16, 3, 3, 3], "a.b": [16], "d.w": [16, 1, 3, 3], "p.w": [16, 16, 1, 1]}
NODES = [
    {"op": "conv", "inputs": ["image", "a.w", "a.b"], "outputs": ["stem"], "pad": 1},
    {"op": "relu", "inputs": ["stem"], "outputs": ["a"]},
    {"op": "conv", "inputs": ["a", "d.w"], "outputs": ["depthwise"], "pad": 1, "groups": 16},
    {"op": "conv", "inputs": ["depthwise", "p.w"], "outputs": ["first"]},
    {"op": "conv", "inputs": ["first", "p.w"], "outputs": ["second"]},
    {"op": "layer_norm", "inputs": ["second"], "outputs": ["norm"], "axis": 1},
    {"op": "max_pool", "inputs": ["norm"], "outputs": ["pool"], "kernel": 2},
]
GRAPH = {"inputs": [{"name": "image", "shape": [1, 3, 8, 8]}], "nodes": NODES, "outputs": ["pool"]}
ONE_THREAD = ("--threads", "1")


@pytest.fixture
def net(profiler):
    """Writes the graph and its constants."""
    header, data = {}, b""
    draw = random.Random(0).uniform
    for name, shape in SHAPES.items():
        values = b"".join(struct.pack("<f", draw(-1, 1)) for _ in range(math.prod(shape)))
        offsets = [len(data), len(data) + len(values)]
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": offsets}
        data += values
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    profiler.write("net.safetensors", struct.pack("<Q", len(text)) + text + data)
    return profiler.write("net.json", json.dumps(GRAPH, indent=1))


def layers_of(row):
    return [step for step in row["steps"] if "conv" in step["kind"] or "pool" in step["kind"]]


def test_bench_says_where_the_time_goes(profiler, net):
    row = profiler.row("bench", net)
    assert (row["name"], row["shape"]) == ("net", "1x3x8x8")
    stem, *_ = layers = layers_of(row)
    assert [step["kind"] for step in layers] == [
        *("dense conv", "depthwise conv", "pointwise conv", "pointwise conv", "max_pool")
    ]
    assert (stem["name"], stem["nodes"]) == ("stem +1", ["stem", "a"])
    assert stem["flops"] == 2 * 16 * 3 * 9 * 64
    total = sum(step["ms"] for step in row["steps"])
    for kind in row["kinds"]:
        ms = sum(step["ms"] for step in row["steps"] if step["kind"] == kind["kind"])
        assert (kind["ms"], kind["percent_of_time"]) == pytest.approx((ms, 100 * ms / total))
    assert "layer_norm" in {kind["kind"] for kind in row["kinds"]}

    lines = csv.DictReader(io.StringIO(profiler.run("bench", net, "--csv").stdout))
    assert [(x["network"], x["name"]) for x in lines] == [("net", s["name"]) for s in row["steps"]]
    assert re.search(r"^pointwise conv +2 step", profiler.run("bench", net).stdout, re.MULTILINE)


def test_overrides_and_shapes_reach_the_graph(profiler, net):
    rows = profiler.rows("bench", net, "--batch", "2,3", "--dtype", "bf16", "--shape", "1x3x6x10")
    assert [(row["name"], row["shape"]) for row in rows] == [
        *(("net (batch 2)", "2x3x6x10"), ("net (batch 3)", "3x3x6x10"))
    ]
    assert ".bf16." in layers_of(rows[0])[1]["instance"]

    profiler.write(
        net, json.dumps(GRAPH | {"inputs": [{"name": "image", "shape": [1, 3, None, 8]}]})
    )
    assert "give --shape image=SIZES" in profiler.refusal("bench", net)
    assert profiler.row("bench", "--shape", "image=1x3x4x8", net)["shape"] == "1x3x4x8"


@pytest.mark.parametrize("comment", ["// a network", "# a network", "/* a network */"])
def test_a_comment_in_a_graph_is_named(profiler, net, comment):
    profiler.write(net, f"{comment}\n{json.dumps(GRAPH, indent=0)}")
    assert "JSON has no comments" in profiler.refusal("show", net)


def test_show_lists_the_fused_layers_as_problems(profiler, net):
    stem, *others = profiler.rows("show", net)
    assert (stem["bias"], stem["activation"], stem["output"]) == (True, "relu", [1, 16, 8, 8])
    assert len(others) == 4


def test_tune_stores_every_layer_and_replaces_a_slow_instance(profiler, net):
    problems = profiler.write("layers", profiler.run("show", net, "--json").stdout)
    profiler.run("tune", problems, "--instance", "generic", *ONE_THREAD)
    slow = [step["instance"] for step in layers_of(profiler.row("bench", net, *ONE_THREAD))]
    assert all(name.endswith(".generic") for name in slow)

    row = profiler.row("tune", net, *ONE_THREAD, "--report", "out.html")
    replaced = [step for step in row["steps"] if "replaced" in step]
    assert len(replaced) == row["changed_steps"] > 0
    assert row["ms_after"] < row["ms_before"]
    assert len(profiler.rows("db", "show")) == 4  # the two pointwise layers are one problem
    assert [
        (s["instance"], s["source"]) for s in layers_of(profiler.row("bench", net, *ONE_THREAD))
    ] == [(step["instance"], "db") for step in layers_of(row)]
    page = (profiler.folder / "out.html").read_text()
    for text in ("Where the time goes in net", "<td>depthwise conv</td>", "Untuned ms"):
        assert text in page
    assert not re.search(r"\b(nan|inf)\b", page)
    assert profiler.rows("tune", net, *ONE_THREAD, "--skip-tuned") == []


def test_verify_judges_each_node(profiler, net):
    rows = profiler.rows("verify", net, "--dtype", "f32,bf16", "--layout", "nchw,nhwc")
    verdicts = [(row["ok"], row["verified"], row["inconclusive"], row["failed"]) for row in rows]
    assert verdicts == [(True, len(NODES), 0, 0)] * 4
    assert all(row["steps"] < row["unfused_steps"] for row in rows[:2])
    assert rows[0]["difference"] < 1e-5 < rows[2]["difference"] < rows[2]["allowed"] < 0.1


def test_verify_names_the_nodes_that_are_wrong(profiler, net):
    fault = """#include <dlfcn.h>
    struct desc { long size; const char *json, *path; };
    int convops_graph_verify(void* a, void* b, struct desc* c, void* d, void* e, void* f, void* g) {
        __typeof__(convops_graph_verify)* verify = dlsym(RTLD_NEXT, __func__);
        c->path = "other.json";
        return verify(a, b, c, d, e, f, g);
    }"""
    command = ["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", profiler.write("fault.c", fault)]
    subprocess.run([*command, "-o", "fault.so"], cwd=profiler.folder, check=True)
    profiler.write("other.json", json.dumps(GRAPH).replace("relu", "silu"))
    profiler.write("other.safetensors", (profiler.folder / "net.safetensors").read_bytes())
    row = profiler.row("verify", net, env={"LD_PRELOAD": "./fault.so"}, status=1)
    assert (row["ok"], row["error"], row["failed"]) == (False, 'the tensor "a" is wrong', 2)
    assert [(one["outcome"], one["nodes"]) for one in row["findings"]] == [("wrong", ["stem", "a"])]


def test_verify_does_not_pass_what_it_cannot_judge(profiler):
    nodes = [
        {"op": "subtract", "inputs": ["image", 2], "outputs": ["negative"]},
        {"op": "log", "inputs": ["negative"], "outputs": ["pool"], "name": "logarithm"},
    ]
    path = profiler.write("nan.json", json.dumps(GRAPH | {"nodes": nodes}))
    row = profiler.row("verify", path, status=3)
    assert (row["ok"], row["verified"], row["inconclusive"], row["failed"]) == (None, 0, 2, 0)
    table = profiler.run("verify", path, status=3)
    assert '"negative" + "logarithm": inconclusive' in table.stderr
    assert "2 could not be judged" in table.stdout
    assert "agrees" not in table.stdout


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("resnet50", "resnet50 is not a graph file, and needs a command of its own"),
        ("absent.json", '"absent.json" is not a file'),
        ("--direction bwd_data", "--direction does not apply to a graph"),
        ("--instance generic", "--instance does not apply to a graph"),
        ("--input 1x3x8x8", "--shape sets its inputs"),
        ("--shape picture=1x3x8x8", '--shape names "picture", which is no input'),
        ("--shape 1x4x8x8", '"stem"'),
        ("--db net.safetensors", "net.safetensors is not a tuning db"),
        ("--report net.safetensors", "would overwrite"),
    ],
)
def test_bad_input_is_named(profiler, net, words, cause):
    assert cause in profiler.refusal("tune", net, *words.split())


def test_a_bad_graph_stops_the_run_before_the_first(profiler, net):
    broken = profiler.write("broken.json", json.dumps(GRAPH | {"nodes": [NODES[1]]}))
    assert "broken.json" in profiler.refusal("tune", net, broken)
    assert profiler.row("bench", broken, net, "--keep-going", status=2)["name"] == "net"
    assert "a graph must be a file" in profiler.refusal("bench", GRAPH)
