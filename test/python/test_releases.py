"""What each release in test/abi promised to Python programs and scripts, and its stored graphs."""

import copy
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

import convops

RELEASES = Path(__file__).resolve().parents[1] / "abi"


def for_each_release(name):
    files = sorted(RELEASES.glob(f"*/{name}"))
    return pytest.mark.parametrize("file", files, ids=[file.parent.name for file in files])


def breaks(released, present):
    for name, old in released.items():
        if name not in present:
            yield f"{name} is gone"
            continue
        positional = old.get("positional", [])
        if present[name].get("positional", [])[: len(positional)] != positional:
            yield f"{name} has moved an argument"
        before, now = old.get("keywords", {}), present[name].get("keywords", {})
        for keyword, default in before.items():
            if keyword not in now:
                yield f"{name} has lost {keyword}"
            elif default not in ("required", now[keyword]):
                yield f"{name} has another default for {keyword}"
        for keyword in now.keys() - before.keys():
            if now[keyword] == "required":
                yield f"{name} now needs {keyword}"


@pytest.fixture(scope="module")
def present():
    return json.loads(subprocess.check_output([sys.executable, RELEASES / "surface.py"]))


@for_each_release("surface.json")
def test_names_arguments_and_flags_stay(file, present):
    assert list(breaks(json.loads(file.read_text()), present)) == []


def test_each_kind_of_break_is_noticed(present):
    broken = copy.deepcopy(present)
    del broken["convops.Graph.load"]
    broken["convops.conv"]["positional"].reverse()
    del broken["convops.max_pool"]["keywords"]["ceil_mode"]
    broken["convops.torch.conv2d"]["keywords"] |= {"stride": "2", "mode": "required", "more": "0"}
    del broken["convops-profiler tune"]["keywords"]["--report"]
    assert sorted(breaks(present, broken)) == [
        "convops-profiler tune has lost --report",
        "convops.Graph.load is gone",
        "convops.conv has moved an argument",
        "convops.max_pool has lost ceil_mode",
        "convops.torch.conv2d has another default for stride",
        "convops.torch.conv2d now needs mode",
    ]


@for_each_release("network.json")
def test_a_stored_graph_gives_the_stored_results(file):
    stored = load_file(file.with_name("network_results.safetensors"))
    description = json.loads(file.read_text())
    results = convops.Graph.load(file)(*(stored[entry["name"]] for entry in description["inputs"]))
    for name, result in zip(description["outputs"], results, strict=True):
        np.testing.assert_allclose(result, stored[name], rtol=1e-4, atol=1e-5, err_msg=name)
