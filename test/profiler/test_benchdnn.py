"""benchdnn's descriptors, commands and batch files."""

import pytest
from conftest import assert_has

CONV = "ic4oc6iw9kw3"
POOL = "ic4iw9kw3"


@pytest.mark.parametrize(
    ("descriptor", "op", "expected"),
    [
        (
            'g2mb3ic4ih20oc6oh10kh7sh2ph3n"net:a #1*4"  # note',
            "conv",
            {"input": [3, 4, 20, 20], "output": [3, 6, 10, 10], "groups": 2, "pad": [3, 3]}
            | {"pad_end": [2, 2], "name": "net:a #1", "count": 4},
        ),
        ("ic2oc3iw9kw3", "conv", {"input": [2, 2, 9], "dilation": [1], "output": [2, 3, 7]}),
        ("IC2_OC3_ID9KD3DD1PD1", "conv", {"dilation": [2, 2, 2], "output": [2, 3, 7, 7, 7]}),
        ("kw2kh3_iw6ih9_sh2_oc1ic1", "conv", {"kernel": [3, 2], "output": [2, 1, 4, 5]}),
        ("ic1oc1iw8ow8kw4", "conv", {"pad": [1], "pad_end": [2]}),
        ("ic1oc1iw8ow2kw3pw0", "conv", {"pad_end": [-4], "output": [2, 1, 2]}),
        ("ic4oc2iw5kw4sw2pw1", "deconv", {"op": "conv_transpose", "output": [2, 2, 10]}),
        ("ic4oc2iw5ow9kw4sw2", "conv_transpose", {"pad": [1], "pad_end": [2], "output": [2, 2, 9]}),
        (
            "mb1ic5ih7oh3kh3",
            "max_pool",
            {"stride": [1, 1], "pad": [-1, -1], "output": [1, 5, 3, 3]},
        ),
        ("mb3ic10_iw40_ow20_kw3_sw2_pw0pw1", "max_pool", {"pad": [1], "pad_end": [0]}),
        ("ic1oc1ih8kh3_dw0sw1pw0", "conv", {"input": [2, 1, 8, 8]}),
        ("ic1oc1iw8kw3_dh1_sd1pd0", "conv", {"input": [2, 1, 8], "dilation": [1]}),
    ],
)
def test_descriptors(profiler, descriptor, op, expected):
    assert_has(profiler.read(f"\ufeff# shapes\r\n\r\n{descriptor}\r\n", "--op", op), expected)


def test_the_operation_of_a_descriptor_is_assumed_aloud(profiler):
    assert "--op conv is assumed" in profiler.run("show", CONV).stderr
    assert profiler.run("show", CONV, "--op", "conv").stderr == ""
    assert profiler.run("show", f"./benchdnn --conv {CONV}").stderr == ""


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (CONV, {"bias": False}),
        (f"--conv {CONV}", {"bias": True, "dtype": "f32", "layout": "channels_first"}),
        (f"--deconv --dir=FWD_I {CONV}", {"op": "conv_transpose", "bias": False}),
        (
            f"--dir=BWD_WB --mb=5 {CONV}",
            {"direction": "bwd_weight", "bias": True, "input": [5, 4, 9]},
        ),
        (
            f"--dir=BWD_D --attr-post-ops=relu {CONV}",
            {"direction": "bwd_data", "activation": "none"},
        ),
        (f"--bia-dt=undef --mb=0 {CONV}", {"bias": False, "input": [2, 4, 9]}),
        (
            f"--dir=FWD_D --dt=bf16:bf16:bf16 --bia-dt=f32 {CONV}",
            {"bias": True, "dtype": "bf16", "operands": {"bias": {"dtype": "f32"}}},
        ),
        (f"--cfg=bf16bf16bf16 --dtag=axb {CONV}", {"dtype": "bf16", "layout": "channels_last"}),
        (
            f"--stag=nhwc --dtag=abx --wtag=any {CONV}",
            {"layout": "channels_last", "operands": {"output": {"layout": "channels_first"}}},
        ),
        (
            f"--attr-post-ops='sum:0.5+clip:0:6' --alg=wino --mode=P --skip-impl=ref -v5 {CONV}",
            {"beta": 0.5, "activation": {"kind": "clamp", "min": 0, "max": 6}},
        ),
        (f"--dt=f64 {CONV}", {"dtype": "f64", "bias": True}),
        (f"--dt=f8_e4m3:f8_e4m3:f32 {CONV}", {"operands": {"output": {"dtype": "f32"}}}),
        (f"--dt=f16 --mb=7 --reset {CONV}", {"dtype": "f32", "input": [2, 4, 9]}),
        (f"--pool {POOL}", {"op": "max_pool", "indices": True}),
        (f"--tag=axb --dir=FWD_I {POOL}", {"op": "max_pool", "indices": False}),
        (
            f"--alg=pooling_avg_include_padding {POOL}",
            {"op": "avg_pool", "count_include_pad": True},
        ),
        (f"--dir=FWD_I {CONV}nconv#1 # --dt=f16", {"name": "conv#1"}),
    ],
)
def test_options(profiler, text, expected):
    assert_has(profiler.read(text), expected)


def test_lists_combine_and_options_hold(profiler):
    text = (
        f"--reset\n--dt=f32,\\\n     bf16\n--tag=axb --alg=avg_np --mb=3,4\n{POOL}\n--mb=1 {POOL}"
    )
    rows = profiler.read(text)
    assert [(row["dtype"], row["input"][0]) for row in rows] == [
        *(("f32", 3), ("f32", 4), ("bf16", 3), ("bf16", 4), ("f32", 1), ("bf16", 1))
    ]
    assert {(row["layout"], row["count_include_pad"]) for row in rows} == {("channels_last", False)}


def test_commands_in_a_script_share_no_options(profiler):
    script = f"""#!/bin/sh
cd tests/benchdnn && echo benchdnn is ready
numactl -N 0 tests/benchdnn/benchdnn --conv --dir=BWD_W --dt=bf16 \\
    --stag=acdb --dtag=acdb '{CONV}n"middle*2"' 2>&1 | tee log
benchdnn.exe --pool {POOL}
0:PASSED __REPRO: --pool {POOL}
"""
    assert_has(
        profiler.read(script),
        {"direction": "bwd_weight", "dtype": "bf16", "layout": "channels_last", "bias": False}
        | {"name": "middle", "count": 2, "operands": None},
        {"op": "max_pool", "dtype": "f32", "layout": "channels_first", "count": 2},
    )


def test_a_batch_file_includes_those_beside_it(profiler):
    (profiler.folder / "set").mkdir()
    profiler.write("set/top", "--dt=f16 --batch=shapes\n--mb=9 --batch=shapes")
    profiler.write("set/shapes", f"{CONV}\n".encode("utf-16"))
    expected = ({"dtype": "f16", "input": [batch, 4, 9]} for batch in (2, 9))
    assert_has(profiler.rows("show", "set/top"), *expected)
    assert len(profiler.rows("show", "benchdnn --conv --batch=set/top")) == 2

    profiler.write("set/shapes", f"{CONV}\n{CONV}sw0")
    assert "set/shapes:2: sw (0)" in profiler.refusal("show", "set/top")
    profiler.write("set/shapes", "--batch=top --batch=top")
    assert "over 16 files deep" in profiler.refusal("show", "set/top", "--keep-going")


def test_what_cannot_run_is_skipped_aloud(profiler):
    text = f"--matmul --dt=x 4x5:5x6\n--conv --attr-scales=src:common --dt=u8:s4:u8,f32 {CONV}"
    result = profiler.run("show", profiler.write("layers", text), "--json")
    assert len(result.stdout.splitlines()) == 1
    for note in ("driver --matmul", '"--attr-scales"', '"u8:s4:u8"'):
        assert note in result.stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{CONV}\n{CONV}q4", ":2: expected a benchdnn key, such as mb, ic or kh, but"),
        ("ic1oc1ih8iw8kh3", ":1: kw is missing"),
        (f"{CONV}sw0", ":1: sw (0) must be at least 1"),
        ("ic1oc1iw99999999999kw3", ':1: iw ("99999999999")'),
        (POOL, ":1: oc is missing; for pooling, give --op"),
        (f"--dir=FWD\n{CONV}", ':1: --dir ("fwd") must be one of'),
        (f"--dt=bf61\n{CONV}", ':1: --dt ("bf61") must be a data type'),
        ("--reset\n--batch=absent", ":2: cannot read absent"),
        ("--dt=f32,\\", ":1: the text ends after a backslash"),
        (f"--mb={'1,' * 40}1 --dt={'f32,' * 40}f32 {CONV}", ":1: the options' lists make over"),
    ],
)
def test_an_error_names_file_line_and_key(profiler, text, message):
    assert "layers" + message in profiler.refusal("show", profiler.write("layers", text))
