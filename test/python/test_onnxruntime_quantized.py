"""Quantized models with the plugin, as ONNX Runtime's quantizer writes them."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import safetensors.torch
import torch
import torchvision
from onnx_sessions import checked_groups, network, normal, parse, plugin, stock, weights
from onnxruntime.quantization import QuantType, quantize_dynamic

import convops

sys.path.append(str(Path(__file__).resolve().parents[2] / "scripts"))
from bench_models.networks import export
from bench_models.quantization import quantize

STYLES = {
    "defaults": {},
    "per_channel": {"per_channel": True},
    "u8": {"activations": "QUInt8", "per_channel": True},
    "u8_weights": {"activations": "QUInt8", "weights": "QUInt8", "per_channel": True},
    "operators": {"form": "QOperator"},
    "u8_operators": {"form": "QOperator", "activations": "QUInt8", "per_channel": True},
}
CONV = "Conv<pads=[1,1,1,1]>"
X = {"x": normal(2, 3, 16, 16)}


def blocks():
    """A residual, a concatenation, a squeeze-and-excite, SiLU, pools and a head.

    The average is of nine codes: of an even number it would often be a tie.
    """
    return parse(
        f"""(float[n,3,16,16] x) => (float[n,10] y) {{
        a = {CONV}(x, stem, b1) b = Relu(a) c = MaxPool<kernel_shape=[2,2], strides=[2,2]>(b)
        d = Conv<pads=[1,1,1,1], group=16>(c, depthwise, b2) e = Add(d, c) f = LeakyRelu(e)
        g = Concat<axis=1>(f, c) h = Conv(g, pointwise) i = Sigmoid(h) j = Mul(h, i)
        k = GlobalAveragePool(j) l = Conv(k, excite) m = Sigmoid(l) o = Mul(j, m)
        p = AveragePool<kernel_shape=[3,3], strides=[4,4]>(o) q = Flatten(p)
        r = Gemm<transB=1>(q, hidden, b3) y = MatMul(r, head) }}""",
        stem=weights(16, 3, 3, 3),
        depthwise=weights(16, 1, 3, 3),
        pointwise=weights(24, 32, 1, 1),
        excite=weights(24, 24, 1, 1),
        hidden=weights(16, 96),
        head=weights(16, 10),
        **{f"b{i}": normal(16, seed=i) / 4 for i in (1, 2, 3)},
    )


def quantized(model, folder, feed, **style):
    onnx.save(model, folder / "float.onnx")
    quantize(folder / "float.onnx", folder / "quantized.onnx", [feed], **style)
    return folder / "quantized.onnx"


def distance(a, b):
    return float(np.linalg.norm(a - b) / np.linalg.norm(b))


@pytest.mark.parametrize("style", STYLES)
def test_a_quantized_model_is_one_group_of_integer_layers(style, tmp_path):
    model = quantized(blocks(), tmp_path, X, **STYLES[style])
    (ours,) = plugin(model, alone=True, graph_folder=tmp_path).run(None, X)
    (group,) = tmp_path.glob("group_*.json")
    steps = convops.Graph.load(group).plan().steps
    assert {step.problem["dtype"] for step in steps if step.problem} <= {"u8", "s8"}
    assert "cpu.lookup" in [step.instance for step in steps]

    # Fusing must move the result much less than quantizing did.
    (exact,) = stock(blocks()).run(None, X)
    unfused = convops.Graph.load(group, fuse=False)(X["x"])
    assert distance(unfused, exact) < 0.1
    assert distance(ours, unfused) < distance(unfused, exact) / 2


def test_the_profiler_verifies_and_tunes_a_quantized_group(tmp_path):
    plugin(quantized(blocks(), tmp_path, X), graph_folder=tmp_path).run(None, X)
    profiler = Path(convops.__file__).parent / "bin/convops-profiler"
    for command in (["verify"], ["tune", "--time-budget", "0.01", "--threads", "1"]):
        printed = subprocess.check_output([profiler, *command, tmp_path / "group_0.json", "--json"])
        assert json.loads(printed.splitlines()[0])["name"] == "group_0"


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize("per_channel", [False, True])
def test_a_convolution_gives_the_bytes_of_onnx_runtime(dtype, per_channel):
    random = np.random.default_rng(0)
    name, least = np.dtype(dtype).name, np.iinfo(dtype).min
    channels = (20,) if per_channel else ()
    model = parse(
        f"""({name}[1,9,12,12] x) => ({name}[1,20,12,12] y)
        {{ y = QLinearConv<pads=[1,1,1,1]>(x, sx, zx, w, sw, zw, sy, zy, bias) }}""",
        sx=np.float32(0.037),
        zx=dtype(least + 101),
        # With 7 bits, ONNX Runtime's sums are exact on any processor.
        w=random.integers(-63, 64, (20, 9, 3, 3), np.int8),
        sw=random.uniform(0.002, 0.01, channels).astype(np.float32),
        zw=np.zeros(channels, np.int8),
        sy=np.float32(0.11),
        zy=dtype(least + 77),
        bias=random.integers(-9000, 9000, 20, np.int32),
    )
    feed = {"x": random.integers(least, least + 256, (1, 9, 12, 12)).astype(dtype)}
    (ours,), (theirs,) = plugin(model, alone=True).run(None, feed), stock(model).run(None, feed)
    assert len(np.unique(theirs)) > 200
    np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("style", ["u8", "u8_operators"])
def test_where_onnx_runtime_saturates_it_keeps_a_model_of_dense_layers(style, tmp_path):
    flags = Path("/proc/cpuinfo").read_text().split()
    saturates = "avx2" in flags and not {"avx512_vnni", "avx_vnni"} & set(flags)
    model = quantized(network(channels=256), tmp_path, X, **STYLES[style])
    ours = plugin(model, exact_sums=False, graph_folder=tmp_path).run(None, X)
    assert len(list(tmp_path.glob("group_*.json"))) == (0 if saturates else 1)
    if saturates:
        np.testing.assert_array_equal(ours, stock(model).run(None, X))


def test_a_dynamically_quantized_model_has_its_integer_convolutions_claimed(tmp_path):
    onnx.save(network(), tmp_path / "float.onnx")
    quantize_dynamic(tmp_path / "float.onnx", tmp_path / "model.onnx", weight_type=QuantType.QUInt8)
    groups = checked_groups(tmp_path / "model.onnx", X)
    assert sum(group.count("conv_integer") for group in groups) == 2


def test_a_node_that_is_left_keeps_its_quantization(tmp_path, capfd):
    model = parse(
        f"""(float[n,3,16,16] x) => (float[n,4,16,16] y)
        {{ a = {CONV}(x, w) b = Resize<mode="linear", antialias=1>(a, , ones)
        c = {CONV}(b, v) y = Add(c, a) }}""",
        w=weights(4, 3, 3, 3),
        v=weights(4, 4, 3, 3),
        ones=np.float32([1, 1, 1.01, 1.01]),
    )
    model = quantized(model, tmp_path, X, activations="QUInt8")
    first, second = checked_groups(model, X, tolerance=0.02, log=1)
    assert (first.count("conv"), first[-1]) == (1, "quantize")
    assert (second.count("conv"), second.count("quantize")) == (1, 2)
    log = capfd.readouterr().err
    assert "its reader is left" in log
    assert "convops left QuantizeLinear 'b_QuantizeLinear': ONNX Runtime may run it on" in log


def test_codes_of_16_bits_stay_with_onnx_runtime(tmp_path):
    model = blocks()
    model.opset_import[0].version, model.ir_version = 21, 10
    model = quantized(model, tmp_path, X, activations="QInt16")
    assert checked_groups(model, X, tolerance=0) == []


@pytest.mark.parametrize("style", ["defaults", "u8", "u8_operators"])
def test_resnet18_is_as_close_to_f32_as_in_onnx_runtime(style, download, tmp_path):
    resnet = torchvision.models.resnet18().eval()
    resnet.load_state_dict(
        safetensors.torch.load_file(download("timm/resnet18.a1_in1k", "model.safetensors"))
    )
    # Noise with the smoothness of a photograph.
    coarse = torch.from_numpy(normal(8, 3, 16, 16))
    feed = {"images": torch.nn.functional.interpolate(coarse, 128, mode="bicubic").numpy()}
    export(resnet, feed["images"].shape, tmp_path / "float.onnx")
    quantize(tmp_path / "float.onnx", tmp_path / "model.onnx", [feed], **STYLES[style])

    (exact,) = stock(tmp_path / "float.onnx").run(None, feed)
    (theirs,) = stock(tmp_path / "model.onnx").run(None, feed)
    (ours,) = plugin(tmp_path / "model.onnx", alone=True).run(None, feed)
    # After one tie is broken differently, the two errors differ by chance, by a few percent.
    assert distance(ours, exact) < 1.05 * distance(theirs, exact)
    assert distance(ours, exact) < 0.1
