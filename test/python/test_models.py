"""Converted models."""

import copy
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import torchvision
from torch import distributed, nn

import convops.torch as ct


def distance(a, b):
    return float((a.double() - b).norm() / b.norm())


def logits_and_gradients(model, images):
    logits = model(images)
    nn.functional.cross_entropy(logits, torch.arange(len(images))).backward()
    return logits.detach(), torch.cat([p.grad.flatten() for p in model.parameters()])


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_resnet18_gives_the_logits_and_gradients_of_pytorch(memory_format):
    torch.manual_seed(0)
    # Where a value is within rounding of a kink, either side's gradient is right; SiLU has none.
    model = torchvision.models.resnet18().to(memory_format=memory_format)
    for module in model.modules():
        if hasattr(module, "relu"):
            module.relu = nn.SiLU()
    images = torch.randn(4, 3, 64, 64).to(memory_format=memory_format)
    exact = logits_and_gradients(copy.deepcopy(model).double(), images.double())
    keys = list(model.state_dict())
    ct.convert(model)
    assert list(model.state_dict()) == keys
    with torch.profiler.profile() as profile:
        ours = logits_and_gradients(model, images)

    used = {event.name for event in profile.events()}
    assert "convops::conv_grad_weight" in used
    assert not [
        name for name in used if name.startswith("aten") and ("conv" in name or "pool" in name)
    ]
    assert distance(ours[0], exact[0]) < 1e-5
    assert distance(ours[1], exact[1]) < 1e-4


def test_the_layers_of_a_module_make_a_problem_file(tmp_path):
    path = tmp_path / "layers.jsonl"
    ct.write_problems(path, torchvision.models.resnet50(), torch.zeros(1, 3, 224, 224))

    def work(source):
        command = [Path(sys.executable).with_name("convops-profiler"), "show", source, "--json"]
        rows = map(json.loads, subprocess.check_output(command).splitlines())
        keys = "input", "out_channels", "kernel", "stride", "pad", "count"
        return sorted([row[key] for key in keys] for row in rows if row["op"] == "conv")

    assert work(path) == work("resnet50")


def test_the_profiler_reads_a_real_onednn_log():
    code = """import torch
for _ in range(3):
    torch.conv2d(torch.ones(2, 16, 20, 24), torch.ones(32, 16, 3, 5), stride=2, padding=1)"""
    log = subprocess.check_output(
        [sys.executable, "-c", code], env=os.environ | {"ONEDNN_VERBOSE": "1"}
    )
    command = [Path(sys.executable).with_name("convops-profiler"), "show", "-", "--json"]
    row = json.loads(subprocess.check_output(command, input=log))
    assert (row["input"], row["kernel"], row["count"]) == ([2, 16, 20, 24], [3, 5], 3)
    assert row["output"] == [2, 32, 10, 11]


def small_model():
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(3, 8, 3), nn.AvgPool2d(2), nn.Conv2d(8, 8, 3, groups=8))


def train(model, images):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(3):
        optimizer.zero_grad()
        model(images).square().mean().backward()
        optimizer.step()
    return nn.utils.parameters_to_vector(model.parameters()).detach()


def one_rank(rank, folder, images):
    distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    model = nn.parallel.DistributedDataParallel(ct.convert(small_model()))
    torch.save(train(model, images[rank::2]), folder / f"{rank}.pt")
    distributed.destroy_process_group()


def test_two_ranks_stay_in_step(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    images = torch.randn(4, 3, 12, 12)
    torch.multiprocessing.spawn(one_rank, (tmp_path, images), nprocs=2)
    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in range(2))
    assert torch.equal(first, second)
    torch.testing.assert_close(first, train(small_model(), images))
