"""torch.compile(backend="convops") on whole models, against eager PyTorch."""

import copy
import os

import pytest
import timm
import torch
import torchvision
from compiled_models import IMAGES, agrees, compiled, distance, small_model
from torch import nn
from torch.autograd import forward_ad
from torch.nn import functional as F

import convops
import convops.torch as ct
from convops.torch.compiler import backend

IS_FULL = os.environ.get("LEVEL") == "full"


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
        allowed = 3 * distance(model(images), exact) + 1e-6
        ours(images)
        live, layers = pytorch_layers(lambda: ours(images))
        with ct.constant_weights():
            frozen = ours(images)
    assert distance(live, exact) < allowed
    assert distance(frozen, exact) < allowed
    assert layers == set()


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
    assert len(graph_runs) == 3


def test_convnext_blocks_are_one_graph(graph_runs):
    convnext = torchvision.models.convnext
    stages = [convnext.CNBlockConfig(16, 32, 1), convnext.CNBlockConfig(32, None, 1)]
    check_inference(convnext.ConvNeXt(stages, 0.1), torch.randn(1, 3, 32, 32))
    assert len(graph_runs) == 3


def test_a_vision_transformer_is_one_graph(graph_runs):
    model = timm.create_model("vit_tiny_patch16_224", img_size=48, depth=2)
    check_inference(model, torch.randn(2, 3, 48, 48))
    assert len(graph_runs) == 3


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
    assert len(graph_runs) == 3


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
    with convops._binding.plan.recording_problems() as jobs:
        ours(IMAGES).sum().backward()
        with torch.no_grad():
            ours(IMAGES)
    assert {problem.keys()["direction"] for problem, _ in jobs} == {"fwd", "bwd_data", "bwd_weight"}
    assert {options.math for _, options in jobs} == {"fast"}
    assert ct.set_math("strict") == "strict"


@pytest.mark.parametrize("freeze", [False, True])
@pytest.mark.parametrize("way", ["option", "autocast", "weights"])
def test_bf16(way, freeze, graph_runs):
    model = nn.Sequential(*small_model()[:4], nn.Conv2d(16, 16, 3))
    dtype = torch.bfloat16 if way == "weights" else torch.float32
    options = {"dtype": "bf16"} if way == "option" else {}
    with torch.no_grad():
        exact = model(IMAGES)
        with torch.autocast("cpu", enabled=way == "autocast"):
            result = compiled(model.to(dtype), freeze=freeze, **options)(IMAGES.to(dtype))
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
        (nn.Sequential(nn.Linear(8, 8), nn.ReLU()), torch.ones(3, 8).cumsum(1)),
        (nn.LayerNorm(512), torch.ones(512, 512).cumsum(1)),
        (nn.Conv2d(3, 4, 3, dtype=torch.complex64), IMAGES.to(torch.complex64)),
    ],
)
def test_what_cannot_gain_runs_as_before(model, x, graph_runs):
    def unchanged(module, inputs):
        code = module.code
        forward = backend(module, inputs)
        assert module.code == code
        return forward

    with torch.no_grad():
        assert torch.equal(torch.compile(model, backend=unchanged, fullgraph=True)(x), model(x))


@pytest.mark.parametrize(
    ("model", "shape"),
    [
        (nn.Sequential(nn.GroupNorm(4, 16), nn.SiLU()), (2, 16, 128, 128)),
        (nn.Upsample(scale_factor=2, mode="bicubic"), (1, 8, 128, 128)),
        (nn.Sequential(*(nn.Sequential(nn.Linear(8, 8), nn.Tanh()) for _ in range(8))), (3, 8)),
    ],
)
def test_what_gains_is_a_graph_without_a_convolution(model, shape, graph_runs):
    x = torch.randn(shape)
    with torch.no_grad():
        torch.testing.assert_close(compiled(model)(x), model(x))
    assert len(graph_runs) == 1


def test_a_product_alone_gains_only_with_frozen_weights(graph_runs):
    model, x = nn.Linear(1024, 1024), torch.randn(4, 1024)
    for freeze in False, True:
        with torch.no_grad():
            torch.testing.assert_close(compiled(model, freeze=freeze)(x), model(x))
        assert len(graph_runs) == freeze


def test_more_weights_than_a_graph_has_inputs(graph_runs, monkeypatch):
    monkeypatch.setattr("convops.torch.compiler._stretch._MAX_OUTER_TENSORS", 7)
    model = small_model()
    assert agrees(compiled(model), model)
    assert len(graph_runs) == 2


@pytest.fixture
def process_group():
    from torch.testing._internal.distributed.fake_pg import FakeStore

    torch.distributed.init_process_group("fake", rank=0, world_size=1, store=FakeStore())
    yield
    torch.distributed.destroy_process_group()


def test_a_model_that_ddp_cuts_into_buckets(process_group, graph_runs):
    stock = torchvision.models.resnet.BasicBlock(3, 192, downsample=nn.Conv2d(3, 192, 1))
    ours = compiled(nn.parallel.DistributedDataParallel(stock.eval(), bucket_cap_mb=1))
    ours(IMAGES)
    assert pytorch_layers(lambda: ours(IMAGES))[1] == set()
    assert agrees(ours, stock)
    assert len(graph_runs) > 1


def test_global_hooks_see_no_module_of_ours(graph_runs):
    model, seen = small_model(), []
    ours = compiled(model.forward)
    assert agrees(ours, model)
    with nn.modules.module.register_module_forward_hook(lambda layer, *_: seen.append(layer)):
        assert agrees(ours, model)
    assert set(seen) == set(model.modules()) - {model[4].parametrizations}


@pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")
@pytest.mark.parametrize("trains", [False, True])
def test_forward_mode_tangents_are_kept(trains, graph_runs):
    model = small_model()[:4].requires_grad_(trains)
    ours = compiled(model)
    ours(IMAGES)
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(IMAGES, IMAGES.cos())
        tangents = [forward_ad.unpack_dual(run(dual)).tangent for run in (ours, model)]
    torch.testing.assert_close(*tangents)


def test_a_converted_model_refuses_tangents_when_compiled_too(graph_runs):
    ours = compiled(ct.convert(small_model()).requires_grad_(False))
    ours(IMAGES)
    with forward_ad.dual_level(), pytest.raises(convops.Error, match="forward-mode"):
        ours(forward_ad.make_dual(IMAGES, IMAGES.cos()))


def write_after_same_padding(x, w):
    y = F.conv3d(x, w, padding="same")
    x.relu_()
    return y


LAYER_CALLS = {
    "a pool of more axes": lambda x, w: F.adaptive_avg_pool2d(x * w.sum(), 1),
    "an empty pool": lambda x, w: F.adaptive_avg_pool3d(x, (0, 1, 1)) * w.sum(),
    "a write to the input": write_after_same_padding,
    "a view of a 3-D pool": lambda x, w: F.avg_pool3d(x * w.sum(), 2).view(-1),
    "a view of a 3-D conv": lambda x, w: F.conv3d(x, w).view(-1),
}


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("name", LAYER_CALLS)
def test_a_layer_trains_wherever_pytorchs_does(name, graph_runs):
    x = torch.randn(1, 2, 4, 4, 4).to(memory_format=torch.channels_last_3d)
    w = torch.randn(2, 2, 2, 2, 2, requires_grad=True)
    results = [run(x.clone(), w) for run in (compiled(LAYER_CALLS[name]), LAYER_CALLS[name])]
    torch.testing.assert_close(*results)
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), w) for y in results))


def test_transforms_inside_the_model(graph_runs):
    model = small_model()
    run = torch.vmap(model)
    with torch.no_grad():
        torch.testing.assert_close(compiled(run)(IMAGES[:, None]), run(IMAGES[:, None]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"maths": "fast"}, "no option 'maths'"),
        ({"math": "x"}, "math"),
        ({"dtype": "x"}, "dtype"),
        ({"freeze": "no"}, "freeze"),
    ],
)
def test_a_bad_option_is_named(options, message, graph_runs):
    with pytest.raises(RuntimeError, match=message):
        compiled(small_model(), **options)(IMAGES)
