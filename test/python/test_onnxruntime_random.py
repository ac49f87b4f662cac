"""Whatever stock ONNX Runtime runs, the plugin runs too, with the same shapes and values."""

import json
import multiprocessing
import os
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx_sessions import SILENT, plugin, stock
from random_onnx import RandomModel
from random_onnx_rows import RandomModelWithRows

MODELS = 4 * int(os.environ.get("CONVOPS_TEST_PERCENT", "100"))
INPUTS_PER_MODEL = 6
TOLERANCE = 1e-4  # of the largest finite value of a tensor, or of 1


def agree(ours, theirs):
    if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
        return False
    if ours.dtype.kind != "f":
        one_code = 0 if ours.dtype == np.int32 else 1
        return np.abs(ours.astype(np.int64) - theirs).max(initial=0) <= one_code
    largest = np.abs(theirs[np.isfinite(theirs)]).max(initial=1)
    return np.allclose(ours, theirs, rtol=0, atol=TOLERANCE * largest, equal_nan=True)


def unless_refused(call, *arguments, **keywords):
    try:
        return call(*arguments, **keywords)
    except Exception:  # those of ONNX Runtime have no common base
        return None


def run_stock(proto, inputs, optimize):
    session = unless_refused(
        stock, proto, exact_sums=True, optimize=optimize, threads=1, log=SILENT
    )
    return [session and unless_refused(session.run, None, {"x": x}) for x in inputs]


class Stock:
    """It runs in a process of its own, since some empty tensors make it divide by zero."""

    def __init__(self):
        self.worker = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))

    def results(self, proto, inputs, optimize=True):
        """For each input the outputs, or None where it gives none."""
        try:
            return self.worker.submit(run_stock, proto, inputs, optimize).result()
        except BrokenExecutor:
            self.__init__()
            return [None] * len(inputs)


def misaligned(x):
    copy = np.empty(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    copy[...] = x
    return copy


def run_in_place(session, x):
    """The one output, which is of the shape of x, is written over it."""
    both = onnxruntime.OrtValue.ortvalue_from_numpy(x.copy())
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", both)
    binding.bind_ortvalue_output(session.get_outputs()[0].name, both)
    session.run_with_iobinding(binding)
    return both.numpy().copy()


def compare(model, theirs, summary_file):
    """Returns how many runs with a group in them were compared."""
    proto = model.proto()
    inputs = [model.input() for _ in range(INPUTS_PER_MODEL)]
    cases = [case for case in zip(inputs, theirs.results(proto, inputs), strict=True) if case[1]]
    if not cases:
        return 0
    # Where it can, the plugin takes even the groups that are too small to gain.
    settings = {"threads": 1, "log": SILENT, "summary_file": summary_file}
    ours = unless_refused(plugin, proto, alone=True, **settings) or plugin(proto, **settings)
    summary = json.loads(summary_file.read_text())
    is_one_group = summary["groups"] == 1 and not summary["left"]
    for x, wanted in cases:
        given = misaligned(x) if is_one_group else x.copy()
        results = ours.run(None, {"x": given})
        assert given.tobytes() == x.tobytes()
        if not all(map(agree, results, wanted)):
            # Its blocked layouts multiply infinities by the zeros that fill a block.
            assert model.kind == "not_finite", f"{x.shape}: {results} against {wanted}"
            (wanted,) = theirs.results(proto, [x], optimize=False)
            assert all(map(agree, results, wanted)), f"{x.shape}: {results} against {wanted}"
        fits_x = [(y.shape, y.dtype) for y in wanted] == [(x.shape, x.dtype)]
        if is_one_group and fits_x and None in model.shape[2:]:  # else ONNX infers another shape
            assert agree(run_in_place(ours, x), wanted[0])
    return len(cases) if summary["groups"] else 0


@pytest.fixture(scope="module")
def theirs():
    runner = Stock()
    yield runner
    runner.worker.shutdown()


@pytest.mark.parametrize("kind", ["floats", "not_finite", "codes"])
def test_random_models_agree_with_stock(kind, theirs, tmp_path):
    compared = 0
    for seed in range(MODELS):
        model = (RandomModelWithRows if seed % 2 else RandomModel)(seed, kind)
        try:
            compared += compare(model, theirs, tmp_path / "summary.json")
        except Exception as error:
            raise AssertionError(f"seed {seed}:\n{onnx.printer.to_text(model.proto())}") from error
    assert compared > MODELS * INPUTS_PER_MODEL / 4
