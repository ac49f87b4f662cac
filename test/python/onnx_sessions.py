"""Small ONNX models, and sessions with and without the plugin."""

import json
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime
from onnx import numpy_helper

import convops.onnxruntime

WARNINGS, SILENT = 2, 4  # levels of the log


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def weights(*shape, seed=0):
    """They keep activations of an ordinary size."""
    return normal(*shape, seed=seed) / np.float32(np.sqrt(np.prod(shape[1:])))


def parse(text, opset=20, **constants):
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": {opset}]> model {text}')
    for name, value in constants.items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
    return model


def network(channels=32):
    return parse(
        """(float[n,3,h,w] x) => (float[n,c] y) {
        a = Conv<pads=[1,1,1,1]>(x, w1, b1) b = Relu(a) c = Conv<pads=[1,1,1,1]>(b, w2)
        d = Add(c, b) e = GlobalAveragePool(d) y = Flatten(e) }""",
        w1=weights(channels, 3, 3, 3),
        b1=normal(channels),
        w2=weights(channels, channels, 3, 3),
    )


def open_session(model, options):
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    return onnxruntime.InferenceSession(source, options, enable_fallback=False)


def session_options(*, exact_sums=False, optimize=True, threads=0, log=WARNINGS):
    """Without VNNI, ONNX Runtime's sums of bytes saturate unless they are asked to be exact."""
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", str(int(exact_sums)))
    options.intra_op_num_threads = threads
    options.log_severity_level = log
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return options


def stock(model, **keywords):
    return open_session(model, session_options(**keywords))


def plugin(
    model, *, alone=False, exact_sums=True, optimize=True, threads=0, log=WARNINGS, **settings
):
    """With `alone`, the session fails unless the plugin takes every node."""
    options = session_options(exact_sums=exact_sums, optimize=optimize, threads=threads, log=log)
    if alone:
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    convops.onnxruntime.add_to(options, **settings)
    return open_session(model, options)


def assert_close(ours, theirs, tolerance=1e-5):
    """Each element is within `tolerance` of the largest of its tensor."""
    for got, expected in zip(ours, theirs, strict=True):
        assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
        bound = tolerance * float(np.abs(expected).max(initial=0))
        np.testing.assert_allclose(got, expected, rtol=0, atol=bound)


def checked_groups(model, feed, tolerance=1e-5, **settings):
    """Compares a run with stock ONNX Runtime's, and gives the ops of each compiled group."""
    with tempfile.TemporaryDirectory() as folder:
        ours = plugin(model, graph_folder=folder, **settings).run(None, feed)
        graphs = [json.loads(path.read_text()) for path in sorted(Path(folder).glob("*.json"))]
    assert_close(ours, stock(model, exact_sums=True).run(None, feed), tolerance)
    return [[node["op"] for node in graph["nodes"]] for graph in graphs]
