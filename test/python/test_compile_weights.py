"""When torch.compile(backend="convops") reads the weights afresh, and when it freezes them."""

import copy
import gc
import weakref

import pytest
import torch
from compiled_models import IMAGES, agrees, compiled, small_model
from torch import nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

import convops
import convops.torch as ct


@pytest.fixture
def freezings(graph_runs, monkeypatch):
    """The shapes of the constants of each graph that is made with some."""
    found, make = [], convops.Graph.__init__

    def noted(graph, description, constants=None, **options):
        if constants:
            found.append([tuple(constant.shape) for constant in constants.values()])
        make(graph, description, constants, **options)

    monkeypatch.setattr(convops.Graph, "__init__", noted)
    return found


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_by_default_a_write_by_any_route_is_seen(mode, freezings, graph_runs):
    with mode():
        model = small_model()
        vector = parameters_to_vector(model.parameters())
        vector_to_parameters(vector, model.parameters())
        ours = compiled(model)
        writes = [
            lambda: None,
            lambda: model[0].weight.data[5].zero_(),
            lambda: model[0].weight[6].zero_(),
            lambda: model[0].bias.detach().numpy()[9:].fill(-1),
            lambda: model[1].running_var.data[12:].mul_(4),
            lambda: model[4].parametrizations.weight.original1.data[3, 2].add_(1),
            lambda: vector[50:60].add_(1),
            lambda: setattr(model[0].weight, "data", model[0].weight.data.transpose(2, 3)),
        ]
        for write in writes:
            write()
            assert agrees(ours, model)
    assert len(graph_runs) == len(writes)
    assert not freezings


def fused_step(model):
    model(IMAGES).square().sum().backward()
    torch.optim.AdamW(model.parameters(), lr=0.1, fused=True).step()


def update_statistics(model):
    with torch.no_grad():
        model.train()(IMAGES)
    model.eval()


UPDATES = {
    "fused step": fused_step,
    "statistics": update_statistics,
    "state dict": lambda model: model.load_state_dict(small_model().state_dict()),
    "assigned": lambda model: model.load_state_dict(small_model().state_dict(), assign=True),
    "moving average": lambda model: model[0].weight.data.mul_(0.9),
    "one element": lambda model: model[0].weight.detach()[7, 1, 2, 0].add_(1),
    "epsilon": lambda model: setattr(model[1], "eps", 0.5),
}


@pytest.mark.parametrize("update", UPDATES)
def test_constant_weights_notices_an_update(update, freezings):
    model = small_model()
    ours = compiled(model)
    with ct.constant_weights():
        assert agrees(ours, model)
        assert agrees(ours, model)
        assert len(freezings) == 1
        UPDATES[update](model)
        assert agrees(ours, model)
    assert len(freezings) == 2


def test_the_promise_ends_with_its_scope(freezings):
    model = small_model()
    ours = compiled(model)
    for filter_index in 5, 6:
        with ct.constant_weights():
            assert agrees(ours, model)
        model[0].weight.data[filter_index].zero_()
        assert agrees(ours, model)
    assert len(freezings) == 2


@pytest.mark.parametrize("way", ["option", "inductor"])
def test_frozen_weights_are_folded_once_into_one_graph(way, freezings, graph_runs):
    model = small_model()
    ours = compiled(model, freeze=True) if way == "option" else compiled(model)
    with torch._inductor.config.patch(freezing=way == "inductor"):
        assert agrees(ours, model)
        assert agrees(ours, model)
        assert len(freezings) == 1
        model.load_state_dict(small_model().state_dict())
        assert agrees(ours, model)
        model[1].eps = 0.5
        assert agrees(ours, model)
    assert len(graph_runs) == 4
    assert any("input_2" in step.nodes[1:] for step in graph_runs[0].steps)  # the batch norm


def test_models_of_one_class_keep_their_own_weights_until_they_go(graph_runs):
    models = [small_model()[:4], small_model()[:4]]
    with ct.constant_weights():
        assert all(agrees(compiled(model), model) for model in 2 * models)
        assert graph_runs[:2] == graph_runs[2:]
        plan = weakref.ref(graph_runs[1])
        graph_runs.clear()
        models.pop()
        gc.collect()
        assert plan() is None


def test_more_frozen_models_of_one_class_than_dynamo_would_compile(graph_runs):
    widths = [4, 5] * (torch._dynamo.config.recompile_limit // 2 + 1)
    models = [nn.Sequential(nn.Conv2d(3, width, 3)) for width in widths]
    assert all(agrees(compiled(model, freeze=True), model) for model in models)
    assert len(graph_runs) == len(models)


def test_the_frozen_graphs_of_many_models_are_bounded(graph_runs, monkeypatch):
    monkeypatch.setattr("convops.torch.compiler._runner._MAX_FROZEN_GRAPHS", 2)
    models = [small_model()[:4] for _ in range(4)]
    with ct.constant_weights():
        assert all(agrees(compiled(model), model) for model in models)
        plans = list(map(weakref.ref, graph_runs))
        graph_runs.clear()
        gc.collect()
        assert [plan() is not None for plan in plans] == [False, False, True, True]


@pytest.mark.parametrize("assigns", [False, True])
def test_weights_that_keep_changing_are_seldom_folded(assigns, freezings):
    model, history = small_model()[:2], []
    ours = compiled(model, freeze=True)
    for _ in range(40):
        history.append(model[0].bias)
        if assigns:
            model[0].bias = nn.Parameter(model[0].bias + 0.1)
        else:
            model[0].bias.detach().add_(0.1)
        assert agrees(ours, model)
    while_changing = len(freezings)
    assert while_changing <= 11
    for _ in range(70):
        assert agrees(ours, model)
    assert len(freezings) == while_changing + 1


class Recurrent(nn.Module):
    def __init__(self, shape, write):
        super().__init__()
        self.conv = nn.Conv2d(3, 3, 3, padding=1)
        self.register_buffer("gain", torch.rand(3, 1, 1))
        self.register_buffer("state", torch.zeros(shape))
        self.write = write

    def forward(self, x):
        y = self.conv(x + self.state) * self.gain
        self.write(self, y)
        return y


def assign_mean(model, y):
    model.state = y.mean((0, 2, 3), keepdim=True)


def write_through_data(model, y):
    model.state.data[0, 1] = y.mean()


def assign_after_a_break(model, y):
    torch._dynamo.graph_break()
    model.state = y.tanh()


@pytest.mark.parametrize(
    ("shape", "write"),
    [
        ((1, 3, 1, 1), assign_mean),
        ((1, 3, 1, 1), write_through_data),
        (IMAGES.shape, assign_after_a_break),
    ],
)
def test_a_buffer_that_forward_writes_is_no_weight(shape, write, freezings):
    stock = Recurrent(shape, write)
    ours = compiled(copy.deepcopy(stock), freeze=True)
    assert all(agrees(ours, stock) for _ in range(3))
    assert [sorted(shapes) for shapes in freezings] == [[(3,), (3, 1, 1), (3, 3, 3, 3)]]


def test_an_argument_is_no_weight_whatever_its_name(freezings):
    conv, offsets = nn.Conv2d(3, 4, 3), [torch.zeros(3, 1, 1)]

    def centred(x, frame_buffers):
        return conv(x - frame_buffers[0])

    with torch.no_grad():
        result = compiled(centred, freeze=True)(IMAGES, offsets)
        torch.testing.assert_close(result, centred(IMAGES, offsets))
    assert freezings == [[(4, 3, 3, 3), (4,)]]
