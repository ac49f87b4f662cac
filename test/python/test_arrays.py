"""The functions on NumPy arrays and DLPack tensors."""

import os
import signal
import sys
import threading
import time

import ml_dtypes
import numpy as np
import pytest
import torch
from torch.nn import functional as F

import convops


def whole(*shape, seed=0):
    """Small integers, whose sums are exact."""
    return np.random.default_rng(seed).integers(-3, 4, shape).astype(np.float32)


def as_double(array):
    return torch.tensor(np.array(array, np.float64), requires_grad=True)


def assert_same(ours, theirs):
    np.testing.assert_array_equal(ours, theirs.detach().numpy())


VIEWS = {
    "dense": lambda a: a,
    "channels_last": lambda a: np.moveaxis(np.moveaxis(a, 1, -1).copy(), -1, 1),
    "reversed": lambda a: a[::-1, ::-1, :, ::-1].copy()[::-1, ::-1, :, ::-1],
    "sliced": lambda a: np.repeat(a, 2, axis=2)[:, :, ::2],
    "broadcast": lambda a: np.broadcast_to(a[:1], a.shape),
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
@pytest.mark.parametrize("name", ["conv", "conv_transpose"])
def test_convolutions_and_gradients_in_any_strides(name, view):
    x, w = view(whole(2, 6, 7, 8)), view(whole(6, 3, 3, 2, seed=1))
    bias = whole(6, seed=2)
    options = {"stride": (2, 1), "pad": 1, "groups": 2}
    exact = [as_double(a) for a in (x, w, bias)]
    y = getattr(F, f"{name}2d")(*exact, stride=(2, 1), padding=1, groups=2)
    grad = view(whole(*y.shape, seed=3))
    y.backward(as_double(grad))

    assert_same(getattr(convops, name)(x, w, bias, **options), y)
    assert_same(getattr(convops, f"{name}_grad_input")(grad, w, x.shape, **options), exact[0].grad)
    by_weights, by_bias = getattr(convops, f"{name}_grad_weights")(
        grad, x, w.shape, bias=True, **options
    )
    assert_same(by_weights, exact[1].grad)
    assert_same(by_bias, exact[2].grad)


@pytest.mark.parametrize("name", ["max_pool", "avg_pool", "adaptive_max_pool", "adaptive_avg_pool"])
def test_pooling_and_gradients(name):
    x = whole(2, 3, 8, 4)
    exact = as_double(x)
    y = getattr(F, f"{name}2d")(exact, 2)
    grad = whole(*y.shape)
    y.backward(as_double(grad))

    ours = getattr(convops, name)(x, 2, **({"indices": True} if "max" in name else {}))
    values, *indices = ours if "max" in name else [ours]
    kernel = [] if "adaptive" in name else [2]
    assert_same(values, y)
    assert_same(getattr(convops, f"{name}_grad")(grad, *indices, x.shape, *kernel), exact.grad)


def test_out_is_written_in_place_and_its_gaps_are_kept():
    x, w = whole(1, 4, 5), whole(2, 4, 1)
    wide = np.full((1, 2, 10), 7, np.float32)
    out = wide[:, :, ::2]
    assert convops.conv(x, w, out=out, addend=out, alpha=2, activation="relu") is out
    np.testing.assert_array_equal(out, np.maximum(2 * w[:, :, 0] @ x + 7, 0))
    assert (wide[:, :, 1::2] == 7).all()


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_16_bit_arrays(dtype):
    x, w = whole(1, 4, 5), whole(2, 4, 2)
    result = convops.conv(x.astype(dtype), w.astype(dtype))
    assert result.dtype == dtype
    np.testing.assert_array_equal(result.astype(np.float32), convops.conv(x, w))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_dlpack_tensors_are_used_where_they_lie(dtype):
    x = torch.tensor(whole(1, 4, 5, 5), dtype=dtype).to(memory_format=torch.channels_last)
    result = convops.max_pool(x, 2)
    assert result.is_contiguous(memory_format=torch.channels_last)
    assert torch.equal(result, F.max_pool2d(x, 2))
    out = torch.zeros(1, 4, 2, 4, dtype=dtype)
    convops.max_pool(x, 2, out=out[..., 1::2])
    assert torch.equal(out[..., 1::2], result)


X, W = whole(1, 4, 5), whole(2, 4, 2)


@pytest.mark.parametrize(
    ("arrays", "options", "error", "message"),
    [
        ((X, W), {"groups": 3}, convops.InvalidError, r"groups \(3\) must divide"),
        ((X, W[:, :3]), {}, ValueError, r"shape of weights \(2, 3, 2\) must be \(2, 4, 2\)"),
        ((X, W, whole(3)), {}, ValueError, "shape of bias"),
        ((X[0], W), {}, ValueError, "must hold the batch"),
        ((X.astype(complex), W), {}, convops.UnsupportedError, r"input \(complex128\)"),
        ((X.astype(">f4"), W), {}, convops.UnsupportedError, "byte order"),
        ((X, W.astype(np.int8)), {}, convops.UnsupportedError, "weights"),
        (([1.0], W), {}, TypeError, "is a list"),
        ((X, W), {"padding": 1}, TypeError, "did you mean"),
        ((X, W), {"math": "quick"}, ValueError, "must be one of"),
        ((X, W), {"out": X[:, :2, :4]}, ValueError, "must not overlap"),
        ((X, W), {"out": np.broadcast_to(X[:, :2, :4], (1, 2, 4))}, ValueError, "read-only"),
    ],
)
def test_errors_name_their_cause(arrays, options, error, message):
    with pytest.raises(error, match=message):
        convops.conv(*arrays, **options)


def test_a_tensor_that_pytorch_negates_lazily():
    x, w = torch.randn(1, 2, 4, dtype=torch.complex64).conj().imag, torch.ones(2, 2, 1)
    assert x.is_neg()
    torch.testing.assert_close(convops.conv(x, w), torch.conv1d(x, w))
    with pytest.raises(convops.Error, match="only a copy"):
        convops.conv(torch.ones(1, 2, 4), w, out=x)


def test_plans_are_cached_up_to_a_bound():
    bound = convops.cache_info().maxsize
    x = np.zeros((1, 1, bound + 10), np.float32)
    for size in [*range(1, bound + 10), bound]:
        convops.max_pool(x[:, :, :size], 1)
    assert (convops.cache_info().currsize, convops.cache_info().hits) == (bound, 1)


def test_tuning_serves_later_calls(monkeypatch, capfd):
    monkeypatch.setenv("CONVOPS_LOG", "1")
    (ranking,) = convops.tune(lambda: convops.conv(X, W))
    assert ranking.problem["input"] == [1, 4, 5]
    convops.clear_cache()
    capfd.readouterr()
    convops.conv(X, W)
    assert f"{ranking.candidates[0].instance} (db)" in capfd.readouterr().err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_tuning_before_the_problem_is_done(number, monkeypatch, tmp_path):
    def signalled_tune(*arguments):
        # The sender gets the GIL when the library's call begins.
        sender.start()
        go.set()
        tune(*arguments)

    go, tune = threading.Event(), convops._binding.library.tune
    sender = threading.Thread(target=lambda: go.wait() and os.kill(os.getpid(), number))
    monkeypatch.setattr(convops._binding.library, "tune", signalled_tune)
    handler, interval = signal.signal(number, signal.default_int_handler), sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        with pytest.raises(KeyboardInterrupt):
            convops.tune({"input": [1, 128, 56, 56], "out_channels": 128, "kernel": 3})
    finally:
        sys.setswitchinterval(interval)
        signal.signal(number, handler)
    assert not (tmp_path / "db.jsonl").exists()


def sees_a_call_half_done():
    x, w = whole(4, 128, 64, 64), whole(128, 128, 3, 3)
    out = np.full((4, 128, 62, 62), np.nan, np.float32)
    worker = threading.Thread(target=lambda: convops.conv(x, w, out=out, threads=1))
    half_done = False
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # the worker then yields only where it releases the GIL
    try:
        worker.start()
        while worker.is_alive():
            half_done |= np.isnan(out.item(-1)) and not np.isnan(out.item(0))
            time.sleep(0)
    finally:
        sys.setswitchinterval(interval)
    return half_done


def test_other_threads_run_during_a_call():
    # On a busy machine, this thread may get no core for the whole of one call.
    assert any(sees_a_call_half_done() for _ in range(20))
