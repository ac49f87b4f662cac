"""Corners in which ONNX Runtime departs from ONNX's text, or runs what a plain reading refuses."""

import numpy as np
import pytest
from onnx_sessions import SILENT, parse, plugin, stock

LAST = 2**63 - 1
SAME = 'auto_pad="SAME_UPPER"'
COPY = np.ones((1, 1, 1), np.float32)

# The nodes after a convolution that copies x into a, their constants, and y for x = 1, 2, 3, 4.
CASES = {
    "pad with -inf": (
        "b = Pad(a, p, v) c = Neg(b) y = MaxPool<kernel_shape=[1]>(c)",
        {"p": [0, 0, 0, 0, 0, 1], "v": np.float32(-np.inf)},
        [-1, -2, -3, -4, np.inf],
    ),
    "pad with NaN": (
        "y = Pad(a, p, v)",
        {"p": [0, 0, 1, 0, 0, -3], "v": np.float32(np.nan)},
        [np.nan, 1],
    ),
    "clip an infinity": (
        "b = Mul(a, v) y = Clip(b)",
        {"v": np.float32(np.inf)},
        [np.finfo(np.float32).max] * 4,
    ),
    "slice back to the largest end": (
        "y = Slice(a, s, e, axis, s)",
        {"s": [-1], "e": [LAST], "axis": [2]},
        [4, 3, 2, 1],
    ),
    "slice back from before the start": (
        "y = Slice(a, s, e, axis, back)",
        {"s": [-9], "e": [-LAST], "axis": [2], "back": [-1]},
        [1],
    ),
    "window over the end": ("y = MaxPool<kernel_shape=[5], strides=[2]>(a)", {}, [4]),
    "window far over the end": ("y = MaxPool<kernel_shape=[7], strides=[2]>(a)", {}, []),
    "average over the end": (
        "y = AveragePool<kernel_shape=[5], strides=[2], count_include_pad=1>(a)",
        {},
        [2.5],
    ),
    "SAME with a long stride": (f"y = Conv<{SAME}, strides=[4]>(a, w)", {}, [2]),
    "transposed SAME with a long stride": (
        f"y = ConvTranspose<{SAME}, strides=[2]>(a, w)",
        {},
        [1, 0, 2, 0, 3, 0, 4],
    ),
    "resize to the same size": (
        'y = Resize<mode="linear">(a, , s)',
        {"s": np.float32([1, 1, 1.2])},
        [1, 2, 3, 4],
    ),
    "resize to nothing": ("y = Resize(a, , s)", {"s": np.float32([1, 1, 0.125])}, []),
    "wrap twice": (
        'y = Pad<mode="wrap">(a, p)',
        {"p": [0, 0, 6, 0, 0, 0]},
        [3, 4, 1, 2, 3, 4, 1, 2, 3, 4],
    ),
    "crop an edge": ('y = Pad<mode="edge">(a, p)', {"p": [0, 0, -1, 0, 0, 1]}, [2, 3, 4, 4]),
    "mean of nothing": (
        "b = Slice(a, s, s, axis) y = ReduceMean(b, axis)",
        {"s": [0], "axis": [2]},
        [0],
    ),
    "norm with one scale": (
        "y = LayerNormalization<epsilon=1.0>(a, s)",
        {"s": np.float32([3])},
        [-3, -1, 1, 3],
    ),
}


@pytest.mark.parametrize(("nodes", "constants", "wanted"), CASES.values(), ids=CASES)
def test_the_plugin_gives_what_stock_gives(nodes, constants, wanted):
    text = f"(float[n,1,size] x) => (float[n,1,result] y) {{ a = Conv(x, w) {nodes} }}"
    model = parse(text, w=COPY, **constants)
    feed = {"x": np.float32([[[1, 2, 3, 4]]])}
    for session in (stock(model, log=SILENT), plugin(model, log=SILENT)):
        np.testing.assert_allclose(session.run(None, feed)[0], [[wanted]], rtol=1e-6)
