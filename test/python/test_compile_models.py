"""torch.compile(backend="convops") on whole models, against eager PyTorch."""

import copy
import gc
import os
import weakref

import pytest
import timm
import torch
import torchvision
from torch import nn

import convops
import convops.torch as ct
from convops.torch.compiler import backend

IS_FULL = os.environ.get("LEVEL") == "full"


def compiled(model, **options):
    return torch.compile(model, backend="convops", options=options)


def distance(a, b):
    return float((a.double() - b).norm() / b.norm())


def calibrated(model, images):
    """With these statistics and scales, every layer matters to the result."""
    for name, parameter in model.named_parameters():
        if name.endswith(("layer_scale", "gamma", "gain")) or not parameter.any():
            nn.init.uniform_(parameter, 0.1, 0.5)
    torch.optim.swa_utils.update_bn([torch.randn(8, *images.shape[1:])], model)
    return model.eval()


def pytorch_layers(call):
    """What `call` returns, and PyTorch's convolutions and pools that it runs."""
    with torch.profiler.profile() as profile:
        result = call()
    names = {event.name for event in profile.events() if event.name.startswith("aten::")}
    return result, {name for name in names if "conv" in name or "pool" in name}


def check_inference(model, images):
    calibrated(model, images)
    ours = compiled(model)
    with torch.no_grad():
        exact = copy.deepcopy(model).double()(images.double())
        assert distance(ours(images), exact) < 3 * distance(model(images), exact) + 1e-6
        assert pytorch_layers(lambda: ours(images))[1] == set()


LARGER_MODELS = (
    "resnet50",
    "mobilenet_v2",
    "mobilenet_v3_large",
    "convnext_tiny",
    "vgg16",
    "efficientnet_b0",
    "densenet121",
    "shufflenet_v2_x0_5",
    "squeezenet1_1",
    "regnet_y_400mf",
)


@pytest.mark.parametrize("name", ["mobilenet_v3_small", *LARGER_MODELS * IS_FULL])
def test_a_torchvision_model_is_one_graph(name, graph_runs):
    check_inference(torchvision.models.get_model(name), torch.randn(1, 3, 64, 64))
    assert len(graph_runs) == 2


def test_convnext_blocks_are_one_graph(graph_runs):
    convnext = torchvision.models.convnext
    stages = [convnext.CNBlockConfig(16, 32, 1), convnext.CNBlockConfig(32, None, 1)]
    check_inference(convnext.ConvNeXt(stages, 0.1), torch.randn(1, 3, 32, 32))
    assert len(graph_runs) == 2


def test_the_convolution_classes_of_timm_are_one_graph(graph_runs):
    model = nn.Sequential(
        timm.layers.Conv2dSame(3, 8, 3, stride=2),
        timm.layers.BatchNormAct2d(8),
        timm.layers.StdConv2d(8, 8, 3),
        timm.layers.ScaledStdConv2dSame(8, 8, 3, stride=2),
        timm.layers.MixedConv2d(8, 8, [3, 5]),
        timm.layers.pool2d_same.AvgPool2dSame(3, 2),
        timm.layers.SEModule(8, 0.5),
    )
    check_inference(model, torch.randn(1, 3, 32, 32))
    assert len(graph_runs) == 2


@pytest.mark.skipif(not IS_FULL, reason="it runs in scripts/test --full")
def test_bit_leaves_no_convolution_to_pytorch(graph_runs):
    check_inference(timm.create_model("resnetv2_50x1_bit"), torch.randn(1, 3, 64, 64))


def test_real_weights(download, graph_runs):
    path = download("timm/resnet18.a1_in1k", "model.safetensors")
    model = timm.create_model("resnet18", checkpoint_path=path).eval()
    images = torch.randn(2, 3, 96, 96)
    with torch.inference_mode():
        torch.testing.assert_close(compiled(model)(images), model(images), rtol=0, atol=1e-4)
    assert len(graph_runs) == 1


def small_model():
    normed = nn.utils.parametrizations.weight_norm(nn.Conv2d(16, 16, 3))
    layers = nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.SiLU(), nn.MaxPool2d(2), normed
    return nn.Sequential(*layers).eval()


IMAGES = torch.randn(2, 3, 12, 12, generator=torch.Generator().manual_seed(0))


def agrees(ours, model):
    with torch.no_grad():
        return distance(ours(IMAGES), model(IMAGES)) < 1e-5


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
def test_folded_weights_are_never_stale(update, graph_runs):
    model = small_model()
    ours = compiled(model)
    assert agrees(ours, model)
    assert agrees(ours, model)
    UPDATES[update](model)
    assert agrees(ours, model)
    first, second, third = graph_runs
    assert first is second is not third


def test_models_of_one_class_keep_their_own_weights_until_they_go(graph_runs):
    models = [small_model(), small_model()]
    assert all(agrees(compiled(model), model) for model in 2 * models)
    assert graph_runs[:2] == graph_runs[2:]
    plan = weakref.ref(graph_runs[1])
    graph_runs.clear()
    models.pop()
    gc.collect()
    assert plan() is None


def test_weights_that_keep_changing_are_seldom_folded(graph_runs):
    model = small_model()
    ours = compiled(model)
    for _ in range(40):
        model[0].bias.data += 0.1
        assert agrees(ours, model)
    assert len(graph_runs) <= 6
    for _ in range(70):
        assert agrees(ours, model)
    assert graph_runs[-1] is graph_runs[-2]


def train(model, run):
    optimizer = torch.optim.SGD(model.train().parameters(), lr=0.1)
    for _ in range(2):
        optimizer.zero_grad()
        run(IMAGES).square().mean().backward()
        optimizer.step()
    return model.state_dict()


def test_training_uses_the_operators(graph_runs):
    model = small_model()
    stock, ours = copy.deepcopy(model), compiled(model)
    torch.testing.assert_close(train(model, ours), train(stock, stock))
    assert not graph_runs
    assert pytorch_layers(lambda: train(model, ours))[1] == set()


def test_a_frozen_backbone_is_a_graph_while_the_head_trains(graph_runs):
    model = nn.Sequential(small_model().requires_grad_(False), nn.Conv2d(16, 2, 1))
    gradients = [
        torch.autograd.grad(run(IMAGES).square().sum(), model[1].weight)
        for run in (compiled(model), model)
    ]
    torch.testing.assert_close(*gradients)
    assert len(graph_runs) == 1


def test_math_holds_for_the_model_and_its_gradients_alone(graph_runs):
    model = small_model()
    ours = compiled(model, math="fast")
    with convops._plan.recording_problems() as jobs:
        ours(IMAGES).sum().backward()
        with torch.no_grad():
            ours(IMAGES)
    assert {problem.keys()["direction"] for problem, _ in jobs} == {"fwd", "bwd_data", "bwd_weight"}
    assert {options.math for _, options in jobs} == {"fast"}
    assert ct.set_math("strict") == "strict"


@pytest.mark.parametrize("way", ["option", "autocast", "weights"])
def test_bf16(way, graph_runs):
    model = nn.Sequential(*small_model()[:4], nn.Conv2d(16, 16, 3))
    dtype = torch.bfloat16 if way == "weights" else torch.float32
    options = {"dtype": "bf16"} if way == "option" else {}
    with torch.no_grad():
        exact = model(IMAGES)
        with torch.autocast("cpu", enabled=way == "autocast"):
            result = compiled(model.to(dtype), **options)(IMAGES.to(dtype))
    assert result.dtype == (torch.float32 if way == "option" else torch.bfloat16)
    assert 1e-4 < distance(result, exact) < 2e-2
    assert len(graph_runs) == 1


def test_a_converted_model_is_one_graph(graph_runs):
    model = ct.convert(nn.Sequential(small_model(), nn.AvgPool2d(2), nn.AdaptiveAvgPool2d(1)))
    assert agrees(compiled(model), model)
    (plan,) = graph_runs
    assert plan.outputs[0].shape == (2, 16, 1, 1)


@pytest.mark.parametrize(
    ("model", "x"),
    [
        (nn.TransformerEncoderLayer(8, 2, 16).eval(), torch.ones(3, 2, 8).cumsum(2)),
        (small_model().double(), IMAGES.double()),
    ],
)
def test_what_cannot_gain_runs_as_before(model, x, graph_runs):
    def unchanged(module, inputs):
        code = module.code
        assert backend(module, inputs).code == code
        return module

    with torch.no_grad():
        assert torch.equal(torch.compile(model, backend=unchanged, fullgraph=True)(x), model(x))


def test_transforms_inside_the_model(graph_runs):
    model = small_model()
    run = torch.vmap(model)
    with torch.no_grad():
        torch.testing.assert_close(compiled(run)(IMAGES[:, None]), run(IMAGES[:, None]))


@pytest.mark.parametrize(
    ("options", "message"),
    [({"maths": "fast"}, "no option 'maths'"), ({"math": "x"}, "math"), ({"dtype": "x"}, "dtype")],
)
def test_a_bad_option_is_named(options, message, graph_runs):
    with pytest.raises(RuntimeError, match=message):
        compiled(small_model(), **options)(IMAGES)
