"""Races between runtimes: the sides take turns, and each one's best turn counts."""

import math
import statistics
import time
from collections.abc import Callable, Mapping
from typing import TypeVar

TURN_SECONDS = 0.2
# After a turn, a runtime's idle threads spin for about this long, and would slow the next.
SETTLE_SECONDS = 0.15

Side = TypeVar("Side")


def time_turn(step: Callable[[], object], turn_seconds: float = TURN_SECONDS) -> float:
    """The median of the steps that fill one turn, in ms.

    The first step warms the caches. It counts only if it fills the turn, and so hardly needs them.
    """
    time.sleep(SETTLE_SECONDS)
    seconds: list[float] = []
    end = time.perf_counter() + turn_seconds
    while not seconds or time.perf_counter() < end:
        start = time.perf_counter()
        step()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[1:] or seconds) * 1e3


def best_turns(
    steps: Mapping[Side, Callable[[], object]], turns: int, turn_seconds: float = TURN_SECONDS
) -> dict[Side, float]:
    """Each side's best turn, in ms, since other work on the machine only adds time."""
    best_ms = dict.fromkeys(steps, math.inf)
    for _ in range(turns):
        for side, step in steps.items():
            best_ms[side] = min(best_ms[side], time_turn(step, turn_seconds))
    return best_ms
