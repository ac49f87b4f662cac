"""The commands of MIOpenDriver and ckProfiler, and PyTorch's cuDNN error dump."""

import pytest
from conftest import assert_has

CK_SHAPE = "2 4 3 10 6 3 3 14 18 2 2 1 1 1 1 0 0"
DUMP = """\
RuntimeError: cuDNN error: CUDNN_STATUS_EXECUTION_FAILED
ConvolutionParams
    memory_format = ChannelsLast
    data_type = CUDNN_DATA_HALF
    padding = [2, 1, 0]
    stride = [2, 1, 0]
    dilation = [1, 1, 0]
    groups = 2
    allow_tf32 = true
input: TensorDescriptor 0x1000
    type = CUDNN_DATA_HALF
    nbDims = 4
    dimA = 3, 12, 20, 10,
    strideA = 2400, 1, 120, 12,
output: TensorDescriptor 0x2000
    nbDims = 4
    dimA = 3, 8, 10, 10,
    strideA = 800, 1, 80, 8,
weight: FilterDescriptor 0x3000
    tensor_format = CUDNN_TENSOR_NHWC
    nbDims = 4
    dimA = 8, 6, 5, 3,
Pointer addresses:
    input: 0x7f10
    output: 0x7f20
    weight: 0x7f30
Additional pointer addresses:
    grad_output: 0x7f20
Backward filter algorithm: 1
"""
DUMPED = (
    {"direction": "bwd_weight", "dtype": "f16", "layout": "channels_last", "groups": 2}
    | {"input": [3, 12, 20, 10], "kernel": [5, 3], "stride": [2, 1], "pad": [2, 1]}
    | {"output": [3, 8, 10, 10], "operands": None}
)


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
        (
            "poolfp16 -M 0 -n 3 -c 20 -H 17 -W 23 -y 3 -x 2 -p 1 -q 0 -v 2 -u 1 -m max -F 1 -t 1",
            {"input": [3, 20, 17, 23], "output": [3, 20, 9, 22]},
        ),
        (
            "pool -d 3 -n 2 -c 6 -D 8 -H 10 -W 12 -Z 2 -y 2 -q 1 -s 2 -v 2 -u 3 -m avg -F 2",
            {"direction": "bwd_data", "input": [2, 6, 8, 10, 12], "output": [2, 6, 4, 5, 4]},
        ),
        ("pool -W 1x2x5x6 -D 1x2x5x6 -H 1x2x3x4 -r 0 -P 1 -F 1", {"input": [1, 2, 5, 6]}),
        ("conv -n 1 -F 1 -r 0 -o 0 -d in.bin -Z 0 -L 1 -U -1", {"input": [1, 3, 32, 32]}),
    ],
)
def test_miopen_commands(profiler, command, expected):
    assert_has(profiler.read(f"./bin/MIOpenDriver {command}\n"), expected)


def test_a_miopen_log_is_folded_and_says_what_it_left_out(profiler):
    prefix = "MIOpen(HIP): Command [LogCmdConvolution] C:\\rocm\\MIOpenDriver.exe "
    commands = ["conv -F 0", "convfp8 -F 1", "bnorm -n 1", "conv -F 5", "pool -F 0"]
    log = "[INFO] epoch 1\n" + "".join(prefix + command + "\nloss 0.5\n" for command in commands)
    counted = [(row["op"], row["direction"], row["count"]) for row in profiler.read(log)]
    assert counted == [
        *(("conv", "fwd", 2), ("conv", "bwd_data", 1), ("conv", "bwd_weight", 2)),
        *(("max_pool", "fwd", 1), ("max_pool", "bwd_data", 1)),
    ]
    notes = profiler.run("show", "layers", "MIOpenDriver conv -m trans -c 4 -g 2").stderr
    assert 'layers: skipped the MIOpenDriver command "convfp8" (1 line)' in notes
    assert "bnorm" in notes
    assert "gives -k per group" in notes


def test_a_search_is_no_run_and_a_logged_pooling_backward_is_one(profiler):
    calls = [
        ("LogCmdFindConvolution", "conv -F 1"),
        ("LogCmdConvolution", "conv -F 1"),
        ("LogCmdFindConvolution", "conv -F 2"),
        ("Pooling_logging_cmd", "pool -F 1"),
        ("Pooling_logging_cmd", "pool -F 0"),
    ]
    log = "".join(f"MIOpen(HIP): Command [{by}] ./bin/MIOpenDriver {call}\n" for by, call in calls)
    counted = [(row["direction"], row["count"]) for row in profiler.read(log)]
    assert counted == [("fwd", 1), ("bwd_data", 1)] * 2


def test_a_pasted_command_may_start_after_the_program(profiler):
    text = f"convert -n 1 a.png\nconv -> relu\nconvfp16 -n 3 -F 1\nconv_fwd 0 1 1 1 0 1 {CK_SHAPE}"
    assert_has(profiler.read(text), {"dtype": "f16", "input": [3, 3, 32, 32]}, {"groups": 4})


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (
            f"grouped_conv_fwd 1 1 0 1 1 0 1 {CK_SHAPE}",
            {"dtype": "f16", "layout": "channels_last", "input": [3, 24, 14, 18], "groups": 4}
            | {"pad": [1, 1], "pad_end": [0, 0], "output": [3, 40, 7, 9]},
        ),
        (
            "grouped_conv_bwd_data 0 0 1 1 0 1 1 1 3 8 12 3 20 1 2 2 2 --list-instances > out",
            {"direction": "bwd_data", "layout": "channels_last", "dilation": [2]}
            | {"input": [3, 12, 20], "output": [3, 8, 20]},
        ),
        (
            f"grouped_conv_bwd_weight 5 3 --instance 2 1 1 0 1 {CK_SHAPE} 4",
            {"direction": "bwd_weight", "dtype": "bf16", "layout": "channels_first"},
        ),
        (f"conv_bwd_data 2 0 1 1 0 1 {CK_SHAPE}", {"dtype": "bf16", "layout": "channels_first"}),
    ],
)
def test_ckprofiler_commands(profiler, command, expected):
    assert_has(profiler.read(f"./bin/ckProfiler {command}\n"), expected)


def test_a_cudnn_dump_is_read_behind_any_prefix_and_without_a_memory_format(profiler):
    prefixed = "".join(f"[rank0]: {line} \n" for line in DUMP.splitlines())
    old = DUMP.replace("    memory_format = ChannelsLast\n", "")
    assert_has(profiler.read(DUMP + prefixed + old), DUMPED | {"count": 3})


def test_a_cudnn_dump_keeps_odd_strides_and_assumes_a_direction_aloud(profiler):
    text = DUMP[: DUMP.index("Pointer")].replace("2400, 1,", "4800, 1,")
    operands = {"input": {"strides": [4800, 1, 120, 12]}}
    assert_has(profiler.read(text), DUMPED | {"direction": "fwd", "operands": operands})
    assert "fwd is assumed" in profiler.run("show", "layers").stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("log\nMIOpenDriver conv -n two", ':2: --batchsize ("two")'),
        ("MIOpenDriver conv --batch 2", ':1: "--batch" is not a known flag'),
        ("MIOpenDriver conv -n", ':1: "-n" needs a value'),
        ("MIOpenDriver conv -I CHWN", ':1: --in_layout ("chwn") must be one of'),
        ("MIOpenDriver conv -g 2", ":1: groups (2) must divide in_channels (3)"),
        ("MIOpenDriver pool --input 4x4", ":1: --input"),
        (f"ckProfiler conv_fwd 0 1 1 1 0 1 {CK_SHAPE[:-2]}", ":1: this ckProfiler command ends"),
        (f"ckProfiler conv_fwd 0 1 1 1 0 1 {CK_SHAPE} 7", ':1: this ckProfiler command has "7"'),
        (f"ckProfiler conv_fwd 0 2 1 1 0 1 {CK_SHAPE}", ':1: the layout ("2")'),
        (DUMP[: DUMP.index("weight:")], ":2: this cuDNN error dump is cut short"),
        (DUMP.replace("3, 8, 10, 10", "3, 8, 10, 11"), ":2: output ([3,8,10,11]) must equal"),
    ],
)
def test_an_error_names_file_line_and_key(profiler, text, message):
    assert "layers" + message in profiler.refusal("show", profiler.write("layers", text))
