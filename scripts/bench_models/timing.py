"""One turn of a race between runtimes."""

import statistics
import time
from collections.abc import Callable

TURN_SECONDS = 0.2
# After a turn, a runtime's idle threads spin for about this long, and would slow the next.
SETTLE_SECONDS = 0.15


def time_turn(step: Callable[[], object]) -> float:
    """The median of the steps that fill one turn, in ms, after one to warm up."""
    time.sleep(SETTLE_SECONDS)
    step()
    seconds: list[float] = []
    while sum(seconds) < TURN_SECONDS:
        start = time.perf_counter()
        step()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds) * 1e3
