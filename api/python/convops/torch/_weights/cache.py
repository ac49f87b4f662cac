"""Keeping what was computed from weights for as long as they stay the same.

No one sign shows every change, so four are watched:

- The version counter shows in-place operations.
- The address shows `weight.data = other` and `model.to(...)`.
- The global optimiser hook shows a fused optimiser's step, which leaves the version alone.
- A sample of the values, on the CPU, shows other writes that change a sampled value: through
  `.data` or NumPy, to a tensor that was made in inference mode, and to batch norm's statistics.
"""

import functools
import math
import types
import weakref
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.optim.optimizer import register_optimizer_step_post_hook

from convops.torch._operators.registry import PLAIN_TYPES
from convops.torch._private import has_version, version

Value = TypeVar("Value")

# A sample is runs of neighbouring elements, as each run costs a cache miss. A run begins at these
# fractions of a tensor: one for a vector, and several for filters, which may be sparse.
_RUN_ELEMENTS = 8
_VECTOR_RUN_STARTS = (0.0,)
_FILTER_RUN_STARTS = (0.0, 0.29, 0.61, 0.93)
_WORD = np.dtype(np.uint32)

# The weights whose versions a cache compares, unless it is thorough.
_FEW_VERSIONS = 16
# The lists of one cache that may have a weight in common, as models with one backbone do.
_MAX_OVERLAPPING_LISTS = 4


def _sampled_addresses(tensor: Tensor) -> NDArray[np.int64]:
    count = tensor.numel()
    fractions = _FILTER_RUN_STARTS if tensor.dim() > 1 else _VECTOR_RUN_STARTS
    starts = [int(fraction * count) for fraction in fractions]
    indices = np.add.outer(starts, np.arange(_RUN_ELEMENTS)).ravel() % count
    offsets = np.dot(tensor.stride() or (0,), np.unravel_index(indices, tensor.shape or (1,)))
    return np.asarray(tensor.data_ptr() + offsets * tensor.element_size(), np.int64)


def _sampler(tensors: Sequence[Tensor]) -> Callable[[], bytes]:
    """Reads a sample of all the tensors in one gather. They must stay at their addresses."""
    addresses = [_sampled_addresses(t) for t in tensors if t.is_cpu and t.numel()]
    if not addresses:
        return bytes
    # The aligned word that holds an element is in the same page, whatever the element's size.
    words = np.unique(np.concatenate(addresses) // _WORD.itemsize)
    offsets = words - words[0]
    span = {
        "version": 3,
        "shape": (int(offsets[-1]) + 1,),
        "typestr": _WORD.str,
        "data": (int(words[0]) * _WORD.itemsize, True),
    }
    memory = np.asarray(types.SimpleNamespace(__array_interface__=span))
    return lambda: memory.take(offsets).tobytes()


class _Snapshot:
    """The signs of some weights at one moment. It does not keep the tensors alive."""

    def __init__(self, weights: Sequence[Tensor], is_thorough: bool) -> None:
        # Holding the storage keeps another tensor from taking its address.
        self._storages = [weight.untyped_storage() for weight in weights]
        self._is_thorough = is_thorough
        self._addresses = list(map(Tensor.data_ptr, weights))
        versioned = [index for index, weight in enumerate(weights) if has_version(weight)]
        step = 1 if is_thorough else max(math.ceil(len(versioned) / _FEW_VERSIONS), 1)
        self._versioned = versioned[::step]
        self._versions = self._versions_of(weights)
        self._read_sample = _sampler(weights if is_thorough else ())
        self._sample = self._read_sample()
        self.storage_addresses = {storage.data_ptr() for storage in self._storages}
        self.was_stepped = False
        _watch_optimizers()
        _snapshots[id(self)] = self

    def _versions_of(self, weights: Sequence[Tensor]) -> list[int]:
        return list(map(version, map(weights.__getitem__, self._versioned)))

    def matches(self, weights: Sequence[Tensor]) -> bool:
        if self.was_stepped or self._versions_of(weights) != self._versions:
            return False
        return not self._is_thorough or (
            list(map(Tensor.data_ptr, weights)) == self._addresses
            and self._read_sample() == self._sample
        )


_snapshots: weakref.WeakValueDictionary[int, _Snapshot] = weakref.WeakValueDictionary()


def _after_step(optimizer: torch.optim.Optimizer, *_: object) -> None:
    """Marks this optimiser's weights alone: a frozen network beside it keeps what it has."""
    if not _snapshots:
        return
    stepped = {
        parameter.untyped_storage().data_ptr()
        for group in optimizer.param_groups
        for parameter in group["params"]
        if type(parameter) in PLAIN_TYPES and parameter.layout == torch.strided
        if parameter.grad is not None
    }
    for reference in _snapshots.valuerefs():
        if (snapshot := reference()) and not stepped.isdisjoint(snapshot.storage_addresses):
            snapshot.was_stepped = True


@functools.cache
def _watch_optimizers() -> None:
    register_optimizer_step_post_hook(_after_step)


class WeightCache(Generic[Value]):
    """A value for each list of weights, which is dropped when one of them changes or dies.

    A value must not refer to the weights themselves. Past `max_entries`, the oldest is dropped.
    Each sign costs a cache miss. So unless `is_thorough`, it watches optimisers and a few versions.
    """

    def __init__(self, max_entries: int, is_thorough: bool = True) -> None:
        self._is_thorough = is_thorough
        self._max_entries = max_entries
        self._entries: dict[tuple[int, ...], tuple[_Snapshot, Value, object]] = {}

    def __len__(self) -> int:
        return len(self._entries)

    def find(self, weights: Sequence[Tensor]) -> Value | None:
        key = tuple(map(id, weights))
        entry = self._entries.get(key)
        if entry is not None and entry[0].matches(weights):
            return entry[1]
        self._entries.pop(key, None)
        return None

    def add(self, weights: Sequence[Tensor], make: Callable[[Sequence[Tensor]], Value]) -> Value:
        key = tuple(map(id, weights))
        snapshot = _Snapshot(weights, self._is_thorough)
        value = make(weights)  # a write meanwhile shows next time
        watchers = [weakref.ref(w, lambda _: self._entries.pop(key, None)) for w in weights]
        self._make_room(key)
        self._entries[key] = snapshot, value, watchers
        return value

    def _make_room(self, key: tuple[int, ...]) -> None:
        keys, ids = list(self._entries), set(key)
        overlapping = [other for other in keys if not ids.isdisjoint(other)]
        if len(overlapping) >= _MAX_OVERLAPPING_LISTS:
            self._entries.pop(overlapping[0], None)
        elif len(keys) >= self._max_entries:
            self._entries.pop(keys[0], None)

    def clear(self) -> None:
        self._entries.clear()
