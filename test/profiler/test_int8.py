"""Quantized problems in the readers, the commands and the race against oneDNN."""

import re
from pathlib import Path

import pytest
from conftest import assert_has

LAYERS = [
    {"input": [1, 20, 9, 9], "out_channels": 24, "kernel": 3, "pad": 1, "bias": True},
    {"input": [1, 32, 9, 9], "out_channels": 32, "kernel": 3, "groups": 32, "activation": "relu"}
    | {"bias": True, "scale": "per_tensor"},
    {"op": "conv_transpose", "input": [2, 16, 5], "out_channels": 16, "kernel": 4, "stride": 2},
    {"op": "max_pool", "input": [1, 24, 9, 9], "kernel": 3, "stride": 2},
    {"op": "avg_pool", "input": [1, 24, 9, 9], "kernel": 3, "stride": 2, "pad": 1},
]
QUANTIZED = [layer | {"dtype": "u8", "layout": "channels_last"} for layer in LAYERS]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (
            "benchdnn --conv --dt=u8:s8:f32 --attr-post-ops=sum:0.5+relu mb1ic8oc8ih9kh3",
            {"dtype": "u8", "bias": True, "addend": True, "activation": "relu"}
            | {"operands": {"output": {"dtype": "f32"}}},
        ),
        (
            "MIOpenDriver convint8 -n 2 -F 1",
            {"dtype": "s8", "operands": {"output": {"dtype": "s32"}}},
        ),
        ("ckProfiler conv_fwd 3 1 1 1 0 1 1 1 2 4 4 3 9 1 1 0 0", {"dtype": "s8"}),
        (
            "onednn_verbose,v1,primitive,exec,cpu,convolution,brg_conv_fwd:avx512_core_vnni,"
            "forward_inference,src:u8::blocked:acdb::f0 wei:s8:a:blocked:AcdB16b64a4b::f0 "
            "bia:f32:a:blocked:a::f0 dst:s8::blocked:acdb::f0,attr-scales:wei:1:f32,"
            "alg:convolution_direct,mb1_ic64oc64_ih8oh8kh3sh1dh0ph1_iw8ow8kw3sw1dw0pw1,0.02",
            {"dtype": "u8", "layout": "channels_last"}
            | {"operands": {"output": {"dtype": "s8"}, "bias": {"dtype": "f32"}}},
        ),
    ],
)
def test_int8_lines_are_read(profiler, line, expected):
    assert_has(profiler.read(line), expected)


def test_a_backward_direction_is_skipped_in_a_log_and_else_refused(profiler):
    result = profiler.run("show", profiler.write("log", "MIOpenDriver convint8 -F 0"), "--json")
    assert len(result.stdout.splitlines()) == 1
    assert "s8 is served in direction fwd only, not bwd_data" in result.stderr
    assert "fwd only" in profiler.refusal("show", QUANTIZED[0], "--direction", "bwd_weight")


def test_a_float_dtype_drops_the_quantization(profiler):
    row = profiler.row("show", QUANTIZED[1], "--dtype", "f32")
    assert (row["dtype"], "scale" in row) == ("f32", False)


def test_every_instance_is_verified_and_the_best_is_timed(profiler):
    file = profiler.write("int8.jsonl", QUANTIZED)
    assert profiler.rows("verify", file)
    for command in (["bench", "--rounds", "1"], ["tune"]):
        rows = profiler.rows(*command, file, "--threads", "1")
        assert len(rows) >= len(LAYERS)
        assert all(".u8." in row["instance"] for row in rows)


@pytest.mark.usefixtures("onednn")
@pytest.mark.parametrize("dtype", ["u8", "s8"])
def test_every_operation_is_compared_with_onednn(profiler, dtype):
    file = profiler.write("int8.jsonl", QUANTIZED)
    race = ("--against", "onednn", "--rounds", "1", "--threads", "1")
    rows = profiler.rows("bench", file, *race, "--dtype", dtype)
    assert len(rows) == len(LAYERS)
    # oneDNN's transposed convolution of s8 is inexact on AVX-512 without VNNI.
    is_inexact = dtype == "s8" and "vnni" not in Path("/proc/cpuinfo").read_text()
    for layer, row in zip(LAYERS, rows, strict=True):
        if is_inexact and layer.get("op") == "conv_transpose" and "ratio" not in row:
            assert re.search("oneDNN .* is wrong: .* is 0 from the reference", row["peer"])
        else:
            assert row["ratio"] > 0, row
