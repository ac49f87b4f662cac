"""The logs of oneDNN and of libconvops, and what holds for every log."""

import re

import pytest
from conftest import assert_has

# Lines that PyTorch printed under ONEDNN_VERBOSE=1.
EXEC = "onednn_verbose,v1,primitive,exec,cpu,"
STEM = (
    EXEC + "convolution,jit:avx2,forward_training,src:f32:a:blocked:abcd::f0 "
    "wei:f32:a:blocked:Acdb8a::f0 bia:f32:a:blocked:a::f0 dst:f32:a:blocked:aBcd8b::f0,"
    "attr-scratchpad:user,alg:convolution_direct,"
    "mb2_ic3oc16_ih64oh32kh7sh2dh0ph3_iw48ow24kw7sw2dw0pw3,0.211914"
)
DECONV = (
    EXEC + "deconvolution,conv:any+x64:gemm:jit,backward_data,src:f32::blocked:acdb::f0 "
    "wei:f32:a:blocked:debac::f0 bia:undef::undef::: dst:f32::blocked:acdb::f0,"
    "attr-scratchpad:user,alg:deconvolution_direct,"
    "g2mb2_ic16oc8_ih32oh65kh4sh2dh0ph1_iw24ow49kw4sw2dw0pw1,2.03296"
)
POOL = (
    EXEC + "pooling,simple_nchw:any,forward_training,src:f32::blocked:abcd::f0 "
    "dst:f32:a:blocked:abcd::f0,attr-scratchpad:user,alg:pooling_avg_exclude_padding,"
    "mb2ic3_ih64oh32kh3sh2dh0ph1_iw48ow24kw3sw2dw0pw1,0.138916"
)


def test_colour_codes_and_no_break_spaces_do_not_hide_a_command(profiler):
    command = "MIOpenDriver conv -n 7 -F 1"
    log = f"\x1b[1;32m{command}\x1b[0m\n" + command.replace(" ", "\xa0")
    assert_has(profiler.read(log), {"input": [7, 3, 32, 32], "count": 2})


def test_a_onednn_log_is_folded(profiler):
    unrelated = [
        "onednn_verbose,v1,info,cpu,isa:Intel AVX2",
        EXEC
        + "reorder,jit:uni,undef,src:f32::blocked:abcd::f0 dst:f32::blocked:acdb::f0,,,2x3,0.1",
        STEM.replace("exec", "create:cache_miss"),
        STEM.replace("src:f32", "src:f4_e2m1"),
        "x" * 100_000,
    ]
    lines = [*unrelated, STEM, DECONV, "[rank 0] " + STEM.replace("0.211914", "1"), POOL]
    assert_has(
        profiler.read("\n".join(lines)),
        {"count": 2, "bias": True, "layout": "channels_first", "output": [2, 16, 32, 24]},
        {"op": "conv_transpose", "direction": "bwd_data", "layout": "channels_last", "groups": 2}
        | {"bias": False, "output": [2, 8, 65, 49]},
        {"op": "avg_pool", "count_include_pad": False, "output": [2, 3, 32, 24]},
    )


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (
            "mkldnn_verbose,exec,convolution,jit:avx2,forward_inference,fsrc:nChw8c fwei:OIhw8i8o "
            "fbia:x fdst:nChw8c,alg:convolution_direct,mb3_g1ic24oc40_iw22ow11kw3sw2dw0pw1,0.412",
            "MKL-DNN 0.x",
        ),
        (STEM.replace("exec", "create:cache_miss"), "creating a primitive"),
        (EXEC.replace("primitive", "graph") + "100002,convolution_post_ops,conv", "graph"),
        (EXEC + "matmul,gemm:jit,undef,src:f32::blocked:ab::f0,,,2x3:3x4,0.1", '"matmul"'),
        ("I! CuDNN (v8902) function cudnnConvolutionForward() called:", "cuDNN's API log"),
        ("MIOpen(HIP): miopenStatus_t miopenConvolutionForward(miopenHandle_t){", "LOGGING_CMD"),
        ("MIOpenDriver conv -Z 1 -L 4", "--vector_length"),
        ("ckProfiler gemm 1 1 1 1 0 5", '"gemm"'),
        ("ckProfiler grouped_conv_fwd 4 1 0 1 1 0 1 1 1 2 4 4 3 9 1 1 0 0", "8-bit floats"),
        ("ckProfiler grouped_conv_bwd_data 0 0 1 1 0 1 1 2 2 4 4 3 9 1 1 0 0", "GNHWC"),
        ("mb1ic3oc8ih9kh3", "descriptors within a log"),
    ],
)
def test_a_line_that_is_not_read_gets_a_note(profiler, line, reason):
    result = profiler.run("show", profiler.write("layers", f"{STEM}\n{line}\n"), "--json")
    assert len(result.stdout.splitlines()) == 1
    assert re.fullmatch(f"convops-profiler: layers: skipped .*{reason}.* .1 line.\n", result.stderr)


def test_the_log_of_an_older_onednn(profiler):
    older = STEM.replace("onednn_verbose,v1,primitive,", "dnnl_verbose,1693533460193.3,")
    older = older.replace(":f32:", "_bf16:").replace("::f0", ":f0")
    assert profiler.read(older) == profiler.read(STEM, "--dtype", "bf16")


@pytest.mark.parametrize(
    ("post_ops", "expected"),
    [
        ("eltwise_relu", {"activation": "relu", "addend": False}),
        ("eltwise_relu:0.1", {"activation": {"kind": "leaky_relu", "slope": 0.1}}),
        ("eltwise_clip:0:6", {"activation": {"kind": "clamp", "min": 0, "max": 6}}),
        ("sum:0.5+eltwise_swish:1", {"activation": "silu", "addend": True, "beta": 0.5}),
        ("eltwise_tanh+sum", {"activation": "tanh", "addend": False}),
        ("eltwise_log+sum", {"activation": "none", "addend": False}),
    ],
)
def test_onednn_post_ops_become_the_epilogue(profiler, post_ops, expected):
    assert_has(profiler.read(STEM.replace(":user", f":user attr-post-ops:{post_ops}")), expected)


def test_tuning_a_convops_log_serves_the_plans_that_wrote_it(profiler, conv, pools):
    flags = ["--weights", "plain", "--threads", "3", "--math", "fast"]
    log = profiler.run("bench", conv, *flags, env={"CONVOPS_LOG": "1"}).stderr.splitlines()[0]
    other = profiler.run("bench", *pools(1), env={"CONVOPS_LOG": "1"}).stderr.splitlines()[0]
    file = profiler.write("app.log", f"start\n{log}\n12:00 {log}\n{other}\ndone\n")
    assert [row["count"] for row in profiler.rows("tune", file)] == [2, 1]
    assert profiler.row("bench", conv, *flags)["source"] == "db"

    profiler.run("tune", file, "--threads", "1", "--db", "one.jsonl")
    assert {r["options"]["threads"] for r in profiler.rows("db", "show", "--db", "one.jsonl")} == {
        1
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{STEM}\n{STEM[:-25]}", ":2: this line of ONEDNN_VERBOSE is cut short"),
        ("convops: x (db): convops-profiler bench '{\"op", ":1: this line of CONVOPS_LOG is cut"),
        ("onednn_verbose,v1,info,gpu,runtime:none", " holds no problem"),
    ],
)
def test_an_error_names_file_line_and_key(profiler, text, message):
    assert "layers" + message in profiler.refusal("show", profiler.write("layers", text))


@pytest.mark.parametrize(("good", "bad"), [("ic1oc1iw8kw3", "ic1"), (STEM, STEM[:-25])])
def test_keep_going_reads_on(profiler, good, bad):
    file = profiler.write("layers", f"{bad}\n{good}\n")
    assert len(profiler.rows("show", file, "--keep-going", status=2)) == 1


def test_the_manuals_examples_load(profiler, root):
    examples = re.findall(r"```\w+\n(.*?)```", (root / "docs/problems.md").read_text(), re.DOTALL)
    assert [len(profiler.read(example)) for example in examples] == [2, 2, 2, 4, 3]
