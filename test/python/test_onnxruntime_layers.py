"""DeformConv, MaxUnpool, Lp pooling and layers on doubles, in the plugin and from a file."""

import numpy as np
import onnx
import pytest
import torch
from onnx_sessions import assert_close, checked_groups, normal, parse, plugin, stock, weights
from torch.nn import functional as F

import convops
import convops.onnx


def from_file(model, feed, folder):
    onnx.save(model, folder / "model.onnx")
    graph = convops.Graph.load(folder / "model.onnx")
    results = graph(*(feed[name] for name in graph.input_names))
    return results if isinstance(results, tuple) else [results]


def deformable(kind="float"):
    dtype = np.float32 if kind == "float" else np.float64
    model = parse(
        f"""({kind}[n,32,h,w] x, {kind}[n,36,a,b] o, {kind}[n,18,a,b] m) => ({kind}[n,32,a,b] y) {{
        y = DeformConv<pads=[1,0,1,2], strides=[1,2], group=2, offset_group=2>
            (x, w, o, bias, m) }}""",
        w=weights(32, 16, 3, 3).astype(dtype),
        bias=normal(32).astype(dtype),
    )
    feed = {"x": normal(2, 32, 9, 8), "o": 2 * normal(2, 36, 9, 4), "m": normal(2, 18, 9, 4)}
    return model, {name: value.astype(dtype) for name, value in feed.items()}


def test_a_deformable_convolution_is_claimed_and_listed(tmp_path):
    model, feed = deformable()
    assert checked_groups(model, feed) == [["deform_conv"]]
    assert_close(from_file(model, feed, tmp_path), stock(model).run(None, feed))
    (problem,) = convops.onnx.problems(model, inputs={name: x.shape for name, x in feed.items()})
    assert (problem["offset_groups"], problem["mask"], problem["bias"]) == (2, True, True)


def test_a_deformable_convolution_of_doubles():
    model, feed = deformable("double")
    assert checked_groups(model, feed, 1e-13) == [["deform_conv"]]


def test_offsets_of_the_wrong_size_raise():
    model, feed = deformable()
    with pytest.raises(Exception, match="the shape of the offsets"):
        plugin(model).run(None, {**feed, "o": feed["o"][:, :, 1:]})


@pytest.mark.parametrize("power", [1, 2, 3])
@pytest.mark.parametrize(
    "node",
    [
        "GlobalLpPool<p={}>",
        "LpPool<p={}, kernel_shape=[3,2], pads=[1,0,2,1], strides=[2,1]>",
        "LpPool<p={}, kernel_shape=[3,3], strides=[2,2], ceil_mode=1>",
        "LpPool<p={}, kernel_shape=[2,2], dilations=[2,3]>",
        'LpPool<p={}, kernel_shape=[3,4], strides=[2,2], auto_pad="SAME_LOWER">',
    ],
)
def test_lp_pooling(node, power):
    model = parse(f"(float[n,24,h,w] x) => (float[n,24,a,b] y) {{ y = {node.format(power)}(x) }}")
    assert checked_groups(model, {"x": normal(2, 24, 12, 9)}) == [["lp_pool"]]


@pytest.mark.parametrize("shape", ["", ", s"])
@pytest.mark.parametrize("window", ["", ', auto_pad="SAME_UPPER"'])
def test_pooling_and_unpooling(shape, window, tmp_path):
    model = parse(
        f"""(float[n,8,h,w] x) => (float[n,8,a,b] y, int64[n,8,c,d] i) {{
        e = Conv<pads=[1,1,1,1]>(x, w1) {"s = Shape(e)" if shape else ""}
        p, i = MaxPool<kernel_shape=[2,2], strides=[2,2]{window}>(e)
        q = Conv<pads=[1,1,1,1]>(p, w1)
        y = MaxUnpool<kernel_shape=[2,2], strides=[2,2]>(q, i{shape}) }}""",
        w1=weights(8, 8, 3, 3),
    )
    feed = {"x": normal(2, 8, 11 if shape and not window else 10, 12)}
    wanted = stock(model).run(None, feed)
    assert_close(plugin(model, alone=True).run(None, feed), wanted)
    assert_close(from_file(model, feed, tmp_path), wanted)
    assert_close(plugin(model).run(None, feed), wanted)


def test_onnx_runtime_still_refuses_an_index_out_of_range():
    model = parse(
        """(float[1,1,2] x, int64[1,1,2] i) => (float[1,1,4] y) {
        y = MaxUnpool<kernel_shape=[2], strides=[2]>(x, i) }"""
    )
    with pytest.raises(Exception, match=r"[Ii]nd(ex|ices)"):
        plugin(model).run(None, {"x": normal(1, 1, 2), "i": np.array([[[0, 4]]])})


def test_layers_on_doubles_run_though_onnx_runtime_has_none(tmp_path):
    x, w = np.random.default_rng(0).standard_normal((2, 4, 4, 6, 6))
    model = parse(
        """(double[n,4,h,w] x) => (double[n,4,1,1] y) {
        a = Conv<pads=[3,3,3,3]>(x, w) b = Relu(a) c = ConvTranspose(b, w)
        d = AveragePool<kernel_shape=[2,2]>(c) e = MaxPool<kernel_shape=[2,2]>(d)
        y = GlobalLpPool(e) }""",
        w=w,
    )
    with pytest.raises(Exception, match="Could not find an implementation"):
        stock(model)
    y = F.conv2d(torch.from_numpy(x), torch.from_numpy(w), padding=3).relu()
    y = F.max_pool2d(F.avg_pool2d(F.conv_transpose2d(y, torch.from_numpy(w)), 2, 1), 2, 1)
    wanted = y.norm(dim=(2, 3), keepdim=True).numpy()
    assert_close(plugin(model, graph_folder=tmp_path).run(None, {"x": x}), [wanted], 1e-14)
    first = convops.Graph.load(tmp_path / "group_0.json")(x)
    assert_close([first], [convops.conv(x, w, pad=3)], 1e-14)
