import pytest

import convops
from convops._binding import library
from convops._binding.plan import Plan


@pytest.fixture(autouse=True)
def own_db(tmp_path, monkeypatch):
    monkeypatch.setenv("CONVOPS_DB", str(tmp_path / "db.jsonl"))
    monkeypatch.setenv("CONVOPS_TRUST_TIMINGS", "1")  # so that a busy machine stores winners too
    monkeypatch.setenv("CONVOPS_PASSES", "check")
    convops.clear_cache()


@pytest.fixture
def download():
    """Gives the path of a file from Hugging Face, or skips the test."""
    hub = pytest.importorskip("huggingface_hub")

    def path(repository, name):
        try:
            return hub.hf_hub_download(repository, name)
        except Exception as error:  # those of the network have no common base
            pytest.skip(f"cannot download {name} of {repository}: {error}")

    return path


@pytest.fixture
def instances(monkeypatch):
    """The instance of each run of a layer. The math of convops.torch is strict afterwards."""
    from convops.torch import set_math

    names, run = [], Plan.run

    def noted(plan, *arguments):
        info = library.PlanInfo()
        library.plan_get_info(plan._handle, info)
        names.append(info.instance.decode())
        run(plan, *arguments)

    monkeypatch.setattr(Plan, "run", noted)
    yield names
    set_math("strict")


@pytest.fixture
def graph_runs(monkeypatch):
    """The plan of each run of a graph. Dynamo starts afresh."""
    import torch

    plans, run = [], convops.GraphPlan.run

    def noted(plan, *arguments):
        plans.append(plan)
        run(plan, *arguments)

    monkeypatch.setattr(convops.GraphPlan, "run", noted)
    torch.compiler.reset()
    torch.manual_seed(0)
    return plans


@pytest.fixture
def always_gains(monkeypatch):
    """Every stretch of a compiled model becomes a graph, however small."""
    monkeypatch.setattr("convops.torch.compiler._rewrite.gain_microseconds", lambda *_: 1)
