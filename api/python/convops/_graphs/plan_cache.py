"""A graph's plans for the shapes that it has met lately."""

import itertools
import threading
from dataclasses import dataclass

from convops._binding import library as c
from convops._binding.plan import Options
from convops._graphs.plan import GraphPlan, TensorSpec, make_plan

MAX_BYTES_PER_GRAPH = 32 << 20
_PYTHON_BYTES_PER_TENSOR = 1024  # of an input's or output's description, in the key and the plan


@dataclass(slots=True)
class _Entry:
    plan: GraphPlan
    bytes: int
    last_use: int


class GraphPlanCache:
    """Gives the plan for some tensors and options. Any number of threads may call it."""

    def __init__(self, graph: c.Handle) -> None:
        self._graph = graph
        self._entries: dict[tuple[tuple[TensorSpec, ...], Options], _Entry] = {}
        self._bytes = 0
        self._clock = itertools.count()
        self._lock = threading.Lock()  # for changes; a hit needs none

    def __call__(self, tensors: tuple[TensorSpec, ...], options: Options) -> GraphPlan:
        if entry := self._entries.get((tensors, options)):
            entry.last_use = next(self._clock)
            return entry.plan
        plan = make_plan(self._graph, tensors, options)
        size = plan.plan_bytes + _PYTHON_BYTES_PER_TENSOR * (len(plan.inputs) + len(plan.outputs))
        with self._lock:
            if (tensors, options) not in self._entries:
                self._make_room(size)
                self._entries[tensors, options] = _Entry(plan, size, next(self._clock))
                self._bytes += size
        return plan

    def cache_clear(self) -> None:
        with self._lock:
            self._entries.clear()
            self._bytes = 0

    def _make_room(self, size: int) -> None:
        """Evicts the older quarter at a time, so that few calls have to sort."""
        while self._entries and self._bytes + size > MAX_BYTES_PER_GRAPH:
            by_age = sorted(self._entries.items(), key=lambda item: item[1].last_use)
            for key, entry in by_age[: len(by_age) // 4 + 1]:
                del self._entries[key]
                self._bytes -= entry.bytes
