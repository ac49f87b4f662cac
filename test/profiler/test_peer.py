"""bench --against onednn, which compares the two outputs before it trusts a time."""

import json
import subprocess

import pytest

INPUTS = ([2, 8, 12], [2, 8, 6, 8], [1, 8, 4, 6, 4])
CONVS = [
    {"op": "conv", "out_channels": 12, "kernel": 3, "pad": 1, "bias": True},
    {"op": "conv", "out_channels": 16, "kernel": 2, "groups": 8, "dilation": 2, "pad_end": 1},
    {"op": "conv_transpose", "out_channels": 6, "kernel": 3, "stride": 2, "pad": 1, "groups": 2}
    | {"output_padding": 1, "bias": True},
]
POOLS = [
    {"op": "max_pool", "kernel": 3, "stride": 2, "pad": 1, "ceil_mode": True},
    {"op": "avg_pool", "kernel": 3, "stride": 2, "pad": 1},
    {"op": "avg_pool", "kernel": 3, "stride": 1, "pad": 1, "count_include_pad": False},
    {"op": "adaptive_avg_pool", "output_size": 2},
    {"op": "adaptive_max_pool", "output_size": 1, "indices": True},
]
RACE = ("--against", "onednn", "--rounds", "1", "--threads", "1")

pytestmark = pytest.mark.usefixtures("onednn")


def assert_compared(rows):
    for row in rows:
        assert "not compared" not in row["peer"], row
        assert row["ratio"] == pytest.approx(row["peer_ms"] / row["ms"])


@pytest.mark.parametrize("layout", ["channels_first", "channels_last"])
@pytest.mark.parametrize("dtype", ["f32", "f16", "bf16"])
def test_every_operation_and_direction_is_compared(profiler, dtype, layout):
    problems = [
        layer | {"direction": direction, "input": shape}
        for layers, direction in [
            (CONVS + POOLS, "fwd"),
            (CONVS + POOLS, "bwd_data"),
            (CONVS, "bwd_weight"),
        ]
        for layer in layers
        for shape in INPUTS
    ]
    file = profiler.write("all.jsonl", problems)
    rows = profiler.rows("bench", file, *RACE, "--dtype", dtype, "--layout", layout)
    assert len(rows) == len(problems)
    assert_compared(rows)


def test_every_activation_is_compared_with_plain_weights(profiler, conv):
    names = ["relu", "clamp", "leaky_relu", "gelu", "gelu_tanh", "silu", "hardswish", "sigmoid"]
    rows = profiler.rows(
        "bench", *(conv | {"activation": name} for name in names), *RACE, "--weights", "plain"
    )
    assert len(rows) == len(names)
    assert_compared(rows)


def test_what_the_peer_cannot_express_is_timed_alone_with_the_reason(profiler):
    uneven = {"op": "adaptive_avg_pool", "input": [1, 4, 7, 7], "output_size": 3}
    row = profiler.row("bench", uneven, *RACE)
    assert row["ms"] > 0
    assert "ratio" not in row
    assert row["peer"].startswith("not compared: ")


@pytest.mark.parametrize(
    ("function", "layout", "verdict", "status"),
    [
        # The peer computes nothing. In this layout its outputs are read without a primitive.
        ("int dnnl_primitive_execute(void) { return 0; }", "nchw", "; oneDNN 3", 0),
        # The library gets no packed weights, which the reference does not use.
        ("int convops_plan_pack_weights(void) { return 0; }", "nhwc", "; libconvops is wrong", 1),
    ],
)
def test_outputs_that_differ_are_blamed_on_the_wrong_side(
    profiler, conv, function, layout, verdict, status
):
    source = profiler.write("fault.c", function)
    subprocess.run(["cc", "-shared", source, "-o", "fault.so"], cwd=profiler.folder, check=True)
    flags = (*RACE, "--layout", layout, "--json")
    result = profiler.run("bench", conv, *flags, env={"LD_PRELOAD": "./fault.so"}, status=status)
    row = json.loads(result.stdout)
    assert "ratio" not in row
    assert verdict in row["peer"]
    assert " is wrong: " in result.stderr
