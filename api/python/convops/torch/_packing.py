"""Keeping weights in the kernels' own order from one call to the next.

PyTorch counts a tensor's in-place updates, but not those through `.data` or NumPy. So nothing is
kept unless the caller has said that the weights are constant.
"""

import contextlib
import threading
import weakref
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from convops._plan import Plan


class _Copies(NamedTuple):
    watcher: weakref.ref[Tensor]
    state: tuple[Any, ...]
    by_format_and_stream: dict[tuple[int, int], Tensor]


_lock = threading.Lock()
_open_scopes = 0
_copies_by_id: dict[int, _Copies] = {}


@contextlib.contextmanager
def constant_weights() -> Iterator[None]:
    """Packs each convolution's weights once, not in every call, for all threads until it ends.

    It is for inference, and costs a second copy of the weights. In-place operations on a weight are
    noticed, but writes that PyTorch itself does not see (through `.data`, or NumPy) are not.
    """
    global _open_scopes
    with _lock:
        _open_scopes += 1
    try:
        yield
    finally:
        with _lock:
            _open_scopes -= 1
            if _open_scopes == 0:
                _copies_by_id.clear()


def applies_to(weights: Tensor) -> bool:
    # A tensor that was made in inference mode does not count its updates.
    return _open_scopes > 0 and not weights.is_inference()


def packed_weights(weights: Tensor, plan: Plan, stream: int) -> Tensor:
    """What `plan` takes in place of `weights`."""
    if plan.packed_bytes == 0:
        return weights
    key = id(weights)
    state = weights._version, weights.data_ptr(), weights.shape, weights.stride(), weights.dtype
    copies = _copies_by_id.get(key)
    if copies is None or copies.state != state:
        copies = _Copies(weakref.ref(weights, lambda _: _copies_by_id.pop(key, None)), state, {})
        with _lock:
            if _open_scopes > 0:
                _copies_by_id[key] = copies

    packed = copies.by_format_and_stream.get((plan.packed_format, stream))
    if packed is None:
        packed = torch.empty(plan.packed_bytes, dtype=torch.uint8, device=weights.device)
        plan.pack(weights.data_ptr(), packed.data_ptr(), stream)
        copies.by_format_and_stream[plan.packed_format, stream] = packed
    return packed
