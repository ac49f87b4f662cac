"""convops.torch.convert and revert."""

import copy
import io
import pickle

import onnx
import pytest
import torch
from torch import nn

import convops
import convops.torch as ct


class Scaled(nn.Conv2d):
    def forward(self, x):
        return 2 * super().forward(x)


class Named(nn.Conv2d):
    pass


def awkward_model():
    inner = nn.Sequential(Scaled(1, 1, 1), Scaled(1, 1, 1))
    return nn.Sequential(nn.Conv2d(1, 1, 1), inner, nn.LazyConv2d(1, 1))


def test_every_refused_layer_is_named_and_nothing_changes():
    model = awkward_model()
    message = r"cannot convert 1.0, 1.1 \(Scaled\).*\ncannot convert 2 \(LazyConv2d\)"
    with pytest.raises(convops.UnsupportedError, match=message):
        ct.convert(model)
    assert type(model[0]) is nn.Conv2d


@pytest.mark.parametrize("skip", [["1", "2"], [Scaled, nn.LazyConv2d], ["1.*", "2"], "[12]"])
def test_skip_takes_names_classes_and_globs(skip):
    model = ct.convert(awkward_model(), skip=skip)
    assert [m for m in model.modules() if isinstance(m, ct.nn.Layer)] == [model[0]]


def test_a_glob_that_matches_nothing_is_an_error():
    with pytest.raises(convops.InvalidError, match=r"'head\.\*', but the model has no such"):
        ct.convert(awkward_model(), skip="head.*")


def test_every_kind_of_layer_converts_and_can_be_copied():
    model = nn.Sequential(
        nn.utils.parametrizations.weight_norm(
            nn.Conv1d(2, 4, 3, padding=1, padding_mode="reflect")
        ),
        nn.ConvTranspose1d(4, 4, 3, stride=2, output_padding=1),
        nn.MaxPool1d(2),
        nn.AvgPool1d(2, ceil_mode=True),
        nn.AdaptiveMaxPool1d(4),
        nn.AdaptiveAvgPool1d(3),
    )
    x = torch.randn(2, 2, 12)
    wanted = model(x)
    converted = copy.deepcopy(ct.convert(model))
    assert all(isinstance(layer, ct.nn.Layer) for layer in converted)
    torch.testing.assert_close(converted(x), wanted)


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("padding", ["same", "valid", (2, 1)])
def test_padding_modes(padding):
    layer = nn.Conv2d(2, 2, (2, 3), padding=padding, dilation=(1, 2), padding_mode="circular")
    x = torch.randn(1, 2, 6, 7)
    wanted = layer(x)
    torch.testing.assert_close(ct.convert(layer)(x), wanted)


def test_a_transposed_layer_takes_its_output_size():
    layer, x = nn.ConvTranspose2d(2, 2, 3, stride=3, padding=1), torch.randn(1, 2, 4, 5)
    wanted = layer(x, output_size=[12, 14])
    ct.convert(layer)
    for size in [12, 14], wanted.shape:
        torch.testing.assert_close(layer(x, output_size=size), wanted)
    with pytest.raises(ValueError, match="13 in output_size must be from 10 to 12"):
        layer(x, output_size=[13, 14])


def test_revert_restores_every_class():
    normed = nn.utils.parametrizations.weight_norm(nn.Conv2d(2, 2, 1))
    model = nn.Sequential(Named(2, 2, 1), nn.MaxPool2d(2), ct.nn.AvgPool2d(1), normed)
    x = torch.randn(1, 2, 4, 4)
    wanted = model(x)
    ct.convert(model)
    model[0] = pickle.loads(pickle.dumps(model[0]))
    torch.testing.assert_close(ct.revert(model)(x), wanted)
    nn.utils.parametrize.remove_parametrizations(normed, "weight")
    assert list(map(type, model)) == [Named, nn.MaxPool2d, nn.AvgPool2d, nn.Conv2d]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_reverted_model_can_be_traced_and_exported():
    model = ct.revert(ct.convert(nn.Sequential(nn.Conv2d(2, 2, 3), nn.MaxPool2d(2))))
    x, file = torch.randn(1, 2, 6, 6), io.BytesIO()
    assert torch.equal(torch.fx.symbolic_trace(model)(x), model(x))
    torch.onnx.export(model, (x,), file, dynamo=False)
    nodes = onnx.load_from_string(file.getvalue()).graph.node
    assert [node.op_type for node in nodes] == ["Conv", "MaxPool"]
