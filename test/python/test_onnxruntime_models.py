"""Whole models with the plugin, against stock ONNX Runtime."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torchvision
from onnx_sessions import assert_close, checked_groups, normal, plugin, stock

sys.path.append(str(Path(__file__).resolve().parents[2] / "scripts"))
from bench_models import main as bench
from bench_models.applications.published import PIPER
from bench_models.networks import export, make_network
from bench_models.workload import Workload

# Rounding grows through a hundred layers with random weights.
TOLERANCE = 1e-3
IS_FULL = os.environ.get("LEVEL") == "full"
FULL = pytest.mark.skipif(not IS_FULL, reason="runs with LEVEL=full")

ONE_GROUP = ["mobilenet_v3_small", "shufflenet_v2_x0_5", "squeezenet1_1", "unet"]
MORE_OF_ONE_GROUP = [
    *bench.MODELS,
    "alexnet",
    "densenet121",
    "efficientnet_b0",
    "googlenet",
    "mnasnet0_5",
    "regnet_y_400mf",
    "resnext50_32x4d",
]


def exported(name, size, folder):
    shape = (2, 3, size, size)
    export(make_network(name, size), shape, folder / "model.onnx")
    return folder / "model.onnx", {"images": normal(*shape)}


@pytest.mark.parametrize(
    "name", [*ONE_GROUP, *(pytest.param(name, marks=FULL) for name in MORE_OF_ONE_GROUP)]
)
def test_a_convolutional_network_is_one_group(name, tmp_path):
    model, feed = exported(name, 224 if IS_FULL else 64, tmp_path)
    (_,) = checked_groups(model, feed, TOLERANCE)
    plugin(model, alone=True)


@FULL
@pytest.mark.parametrize("name", ["swin_t", "vit_b_32"])
def test_attention_joins_its_group(name, tmp_path):
    groups = checked_groups(*exported(name, 224, tmp_path), TOLERANCE)
    assert any("softmax" in group for group in groups)


@FULL
def test_attention_by_einsum_stays_with_onnx_runtime(tmp_path):
    groups = checked_groups(*exported("maxvit_t", 224, tmp_path), TOLERANCE)
    assert all("softmax" not in group for group in groups)
    assert any("conv" in group for group in groups)


def test_peak_memory_is_no_higher_than_that_of_onnx_runtime(tmp_path):
    model, _ = exported("resnet18", 224, tmp_path)
    code = """import re, sys, numpy, onnxruntime, convops.onnxruntime
options = onnxruntime.SessionOptions()
if sys.argv[2] == "plugin":
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    convops.onnxruntime.add_to(options)
session = onnxruntime.InferenceSession(sys.argv[1], options)
for _ in range(2):
    session.run(None, {"images": numpy.ones((2, 3, 224, 224), "float32")})
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])"""
    ours, theirs = (
        int(subprocess.check_output([sys.executable, "-c", code, model, route]))
        for route in ("plugin", "stock")
    )
    assert ours <= theirs


def test_the_freed_copies_of_the_weights_do_not_stay_resident(tmp_path):
    model, _ = exported("resnet18", 64, tmp_path)
    code = """import ctypes, re, sys, numpy, onnxruntime, convops.onnxruntime
def resident_kib():
    return int(re.search(r"VmRSS:\\s*(\\d+)", open("/proc/self/status").read())[1])
options = onnxruntime.SessionOptions()
convops.onnxruntime.add_to(options)
session = onnxruntime.InferenceSession(sys.argv[1], options)
session.run(None, {"images": numpy.ones((2, 3, 64, 64), "float32")})
before = resident_kib()
ctypes.CDLL(None).malloc_trim(0)
print(before - resident_kib())"""
    idle_kib = int(subprocess.check_output([sys.executable, "-c", code, model]))
    assert idle_kib * 1024 < model.stat().st_size / 10


def test_resnet18_with_its_real_weights(download, tmp_path):
    network = torchvision.models.resnet18().eval()
    network.load_state_dict(
        safetensors.torch.load_file(download("timm/resnet18.a1_in1k", "model.safetensors"))
    )
    model, feed = tmp_path / "model.onnx", {"images": normal(2, 3, 224, 224)}
    export(network, feed["images"].shape, model)
    expected = stock(model).run(None, feed)
    for settings, tolerance in [({}, 1e-5), ({"math": "fast"}, 1e-4), ({"dtype": "bf16"}, 2**-5)]:
        assert_close(plugin(model, alone=True, **settings).run(None, feed), expected, tolerance)


def test_fast_math_keeps_the_logits_of_a_trained_resnet50(download, tmp_path):
    network = torchvision.models.resnet50().eval()
    network.load_state_dict(
        safetensors.torch.load_file(download("timm/resnet50.a1_in1k", "model.safetensors"))
    )
    model, feed = tmp_path / "model.onnx", {"images": normal(4, 3, 224, 224)}
    export(network, feed["images"].shape, model)
    strict, fast = (plugin(model, math=math).run(None, feed) for math in ("strict", "fast"))
    assert not np.array_equal(strict[0], fast[0])
    assert_close(fast, strict, 1e-4)


def test_a_piper_voice_says_the_same_at_each_length(download, tmp_path, capfd):
    model = download(*PIPER)
    ours, theirs = plugin(model, log=1), stock(model)
    log = capfd.readouterr().err
    assert "convops claimed" in log
    assert "convops left Conv" not in log
    sentence = Workload("piper", 1, tmp_path).feed
    for length in (5, 23, 12):
        feed = {
            **sentence,
            "input": sentence["input"][:, :length],
            "input_lengths": np.array([length]),
        }
        assert_close(ours.run(None, feed), theirs.run(None, feed), TOLERANCE)
