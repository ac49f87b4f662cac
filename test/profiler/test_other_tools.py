"""MIOpenDriver commands, benchdnn descriptors, and the logs of oneDNN and of libconvops."""

import re

import pytest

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


def assert_has(rows, *expected):
    assert len(rows) == len(expected)
    for row, wanted in zip(rows, expected, strict=True):
        assert {key: row.get(key) for key in wanted} == wanted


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
    ],
)
def test_benchdnn_descriptors(profiler, descriptor, op, expected):
    assert_has(profiler.read(f"\ufeff# shapes\r\n\r\n{descriptor}\r\n", "--op", op), expected)


def test_the_operation_of_a_descriptor_is_assumed_aloud(profiler):
    assert "--op conv is assumed" in profiler.run("show", "mb1ic3oc8ih9kh3").stderr
    assert profiler.run("show", "mb1ic3oc8ih9kh3", "--op", "conv").stderr == ""


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (
            "conv -F 1",
            {"input": [100, 3, 32, 32], "output": [100, 32, 30, 30], "dtype": "f32", "bias": False},
        ),
        (
            "convfp16 -n 2 -c 4 -H 20 -W 30 -k 6 -y 3 -x 5 -p 1 -q 2 -u 2 -v 3 -l 1 -j 2 -m conv "
            "-g 2 -F 2 -t 1 -b 1 -I NHWC -f NHWC -O NHWC > out.txt 2>&1",
            {"kernel": [3, 5], "pad": [1, 2], "stride": [2, 3], "dilation": [1, 2], "groups": 2}
            | {"direction": "bwd_data", "dtype": "f16", "layout": "channels_last", "bias": True}
            | {"operands": None, "output": [2, 6, 10, 9]},
        ),
        (
            "convbfp16 --batchsize 1 --conv_stride_d 0 --dilation_d 0 --out_layout NHWC --forw 4",
            {"layout": "channels_first", "operands": {"output": {"layout": "channels_last"}}}
            | {"dtype": "bf16", "direction": "bwd_weight"},
        ),
        (
            "conv -n 1 --spatial_dim 3 --in_d 8 \\\n  --fil_d 2 --conv_stride_d 2 -F 1;",
            {"kernel": [2, 3, 3], "output": [1, 32, 4, 30, 30]},
        ),
        (
            "conv -n 1 -m trans -u 2 -v 2 -Y 1 -F 1",
            {"op": "conv_transpose", "output_padding": [1, 0], "output": [1, 32, 66, 65]},
        ),
        ("conv -z same -y 5 -x 7 -v 2 -F 1", {"pad": [2, 2], "pad_end": [2, 2]}),
        ("conv -z valid -p 1 -q 1 -F 1", {"pad": [0, 0]}),
        (
            "poolfp16 -M 0 --input 2x4x12x12,576x1x48x4 -y 2 -x 3 -v 2 -u 3 -m avg -F 1",
            {"op": "avg_pool", "stride": [2, 3], "count_include_pad": False, "dtype": "f16"}
            | {"layout": "channels_last", "output": [2, 4, 6, 4]},
        ),
        (
            "pool --input 1x2x5x6x7,NDHWC -Z 2 -o 1 -m avg_in -F 1",
            {"count_include_pad": True, "layout": "channels_last", "output": [1, 2, 6, 4, 5]},
        ),
        (
            "pool --input 1x2x4x4,64x32x8x1 -F 1",
            {"op": "max_pool", "operands": {"input": {"strides": [64, 32, 8, 1]}}},
        ),
    ],
)
def test_miopen_commands(profiler, command, expected):
    assert_has(profiler.read(f"./bin/MIOpenDriver {command}\n"), expected)


def test_a_miopen_log_is_folded_and_says_what_it_left_out(profiler):
    prefix = "MIOpen(HIP): Command [LogCmdConvolution] C:\\rocm\\MIOpenDriver.exe "
    commands = ["conv -F 0", "convint8 -F 1", "bnorm -n 1", "conv -F 5", "pool -F 0"]
    log = "[INFO] epoch 1\n" + "".join(prefix + command + "\nloss 0.5\n" for command in commands)
    counted = [(row["op"], row["direction"], row["count"]) for row in profiler.read(log)]
    assert counted == [
        *(("conv", "fwd", 2), ("conv", "bwd_data", 1), ("conv", "bwd_weight", 2)),
        *(("max_pool", "fwd", 1), ("max_pool", "bwd_data", 1)),
    ]
    notes = profiler.run("show", "layers", "MIOpenDriver conv -m trans -c 4 -g 2").stderr
    assert 'layers: skipped the MIOpenDriver command "convint8" (1 line)' in notes
    assert "bnorm" in notes
    assert "gives -k per group" in notes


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
        STEM.replace("src:f32", "src:u8"),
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
        ("eltwise_tanh+sum", {"activation": "none", "addend": False}),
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
        ("ic1oc1iw8kw3\nic1oc1iw8kw3q4", ":2: expected a benchdnn key, such as mb, ic or kh, but"),
        ("ic1oc1ih8iw8kh3", ":1: kw is missing"),
        ("ic1oc1iw8kw3sw0", ":1: sw (0) must be at least 1"),
        ("ic1oc1iw8kw3kw5", ":1: kw is given twice"),
        ("ic1oc1iw99999999999kw3", ':1: iw ("99999999999")'),
        ("ic1iw8kw3", ":1: oc is missing; for pooling, give --op"),
        ("--dt=bf16\nic1oc1iw8kw3", ':1: "--dt=bf16" is an option of benchdnn'),
        ("log\nMIOpenDriver conv -n two", ':2: --batchsize ("two")'),
        ("MIOpenDriver conv --batch 2", ':1: "--batch" is not a known flag'),
        ("MIOpenDriver conv -n", ':1: "-n" needs a value'),
        ("MIOpenDriver conv -I CHWN", ':1: --in_layout ("chwn") must be one of'),
        ("MIOpenDriver conv -g 2", ":1: groups (2) must divide in_channels (3)"),
        ("MIOpenDriver pool --input 4x4", ":1: --input"),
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
    assert [len(profiler.read(example)) for example in examples] == [2, 2, 2, 1]
