"""The fixed16 permission in the hosts: that it is used, and that real networks can afford it."""

import os
import subprocess
import sys
from pathlib import Path

import matplotlib.cbook
import numpy as np
import onnx
import pytest
import safetensors.torch
import torch
import torchvision
from onnx_sessions import normal, parse, plugin, stock
from PIL import Image
from tf32 import in_tf32
from torch import nn

import convops
import convops.torch

sys.path.append(str(Path(__file__).resolve().parents[2] / "scripts"))
from bench_applications import programs
from bench_models.applications import published
from bench_models.networks import export

APPLICATIONS = Path(__file__).resolve().parents[2] / ".deps/applications"
MATHS = ("fixed16", "fastest")
# Of one layer on random data. Rounding its operands to TF32 gives 3e-4.
LAYER_TOLERANCE = 3e-4


def has_fixed16():
    try:
        convops.conv(normal(1, 64, 32), normal(64, 64, 1), math="fixed16", instance="*avx*fixed16")
    except convops.UnsupportedError:
        return False
    except convops.InvalidError as error:
        return "matches no name" not in str(error)
    return True


pytestmark = pytest.mark.skipif(not has_fixed16(), reason="fixed16 gains only with AVX2 or later")
needs_rapidocr = pytest.mark.skipif(
    not (APPLICATIONS / "rapidocr").exists(), reason="needs `scripts/install-deps applications`"
)


def relative_error(got, wanted):
    return float(np.linalg.norm(got - wanted) / np.linalg.norm(wanted))


def check_within_twice_tf32(file, feed):
    (wanted,) = stock(file).run(None, feed)
    (rounded,) = stock(in_tf32(onnx.load(file)), optimize=False).run(None, feed)
    (fast,) = plugin(file, math="fast").run(None, feed)
    for math in MATHS:
        (got,) = plugin(file, math=math).run(None, feed)
        # The first bound shows that it did round.
        assert 4 * relative_error(fast, wanted) < relative_error(got, wanted), math
        assert relative_error(got, wanted) <= 2 * relative_error(rounded, wanted), math


def test_the_yardstick_rounds_to_ten_bits_of_fraction():
    model = parse("(float[n,1] x) => (float[n,1] y) { y = MatMul(x, w) }", w=np.float32([[1]]))
    x = normal(1000, 1)
    x = x[x.view(np.uint32) & 0x1FFF != 0x1000][:, None]  # a tie may go either way
    (got,) = stock(in_tf32(model), optimize=False).run(None, {"x": x})
    np.testing.assert_array_equal(got.view(np.uint32), (x.view(np.uint32) + 0x1000) & 0xFFFFE000)


def test_a_trained_resnet50_keeps_its_logits(download, tmp_path):
    network = torchvision.models.resnet50().eval()
    network.load_state_dict(
        safetensors.torch.load_file(download("timm/resnet50.a1_in1k", "model.safetensors"))
    )
    photograph = Image.open(matplotlib.cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))
    prepare = torchvision.models.ResNet50_Weights.IMAGENET1K_V1.transforms()
    images = torch.stack([prepare(photograph), prepare(photograph.crop((0, 300, 300, 600)))])
    export(network, images.shape, tmp_path / "model.onnx")
    check_within_twice_tf32(tmp_path / "model.onnx", {"images": images.numpy()})


@needs_rapidocr
@pytest.mark.parametrize("write_model", [published.ppocr_det, published.ppocr_rec])
def test_ppocr_keeps_its_outputs(write_model, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, str(APPLICATIONS)])
    feed = write_model(tmp_path / "model.onnx")
    check_within_twice_tf32(tmp_path / "model.onnx", feed)


@needs_rapidocr
def test_rapidocr_reads_the_same_text(tmp_path):
    path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(APPLICATIONS)]))
    settings = {"PYTHONPATH": path, "CONVOPS_LOG": "1", "ORT_DISABLE_TELEMETRY": "1"}

    def read(*launcher):
        command = [sys.executable, *launcher, programs.__file__, "rapidocr", tmp_path]
        done = subprocess.run(
            command, env=os.environ | settings, input="", text=True, capture_output=True
        )
        assert done.returncode == 0, done.stderr
        return np.load(tmp_path / "result.npy").tolist(), done.stderr

    wanted, _ = read()
    assert len(wanted) == 13
    for math in MATHS:
        text, log = read("-m", "convops", "run", "--math", math)
        assert text == wanted
        assert "_fixed16" in log


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.projections = nn.ModuleList(nn.Linear(256, 256) for _ in range(4))

    def forward(self, x):
        *firsts, last = self.projections
        heads = (layer(x).reshape(1, 384, 2, 128).transpose(1, 2) for layer in firsts)
        mixed = nn.functional.scaled_dot_product_attention(*heads)
        return last(mixed.transpose(1, 2).reshape(x.shape))


@pytest.mark.parametrize(("freeze", "layers"), [(True, 4), (False, 6)])
def test_linear_layers_and_attention_use_it_when_compiled(freeze, layers, graph_runs):
    model, x = Attention().eval(), torch.randn(1, 384, 256)
    options = {"math": "fixed16", "freeze": freeze}
    with torch.no_grad():
        got, wanted = torch.compile(model, backend="convops", options=options)(x), model(x)
    assert relative_error(got, wanted) < LAYER_TOLERANCE
    (plan,) = graph_runs
    assert ["fixed16" in step.instance for step in plan.steps if step.flops] == [True] * layers


LAYERS = {
    "linear": lambda: nn.Conv2d(256, 256, 1),
    "dense": lambda: nn.Conv2d(256, 256, 3, stride=2, padding=1),
    "grouped": lambda: nn.Conv2d(256, 256, 3, padding=1, groups=2),
    "transposed": lambda: nn.ConvTranspose2d(256, 128, 4, 2, 1),
}


@pytest.mark.parametrize("kind", LAYERS)
def test_layers_use_it_forward_and_for_the_input_gradient(kind, instances):
    torch.manual_seed(0)
    layer = LAYERS[kind]()
    x = torch.randn(2, 256, 24, 24).contiguous(memory_format=torch.channels_last).requires_grad_()

    def results(module):
        y = module(x)
        gradients = torch.autograd.grad(y.square().sum(), [x, layer.weight])
        return [tensor.detach() for tensor in (y, *gradients)]

    wanted = results(layer)
    convops.torch.set_math("fixed16")
    for got, expected in zip(results(convops.torch.convert(layer)), wanted, strict=True):
        assert relative_error(got, expected) < LAYER_TOLERANCE
    for direction, is_used in [("conv_fwd", True), ("conv_bwd_data", True), ("bwd_weight", False)]:
        assert ["fixed16" in name for name in instances if direction in name] == [is_used]
