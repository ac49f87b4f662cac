"""Checks that the routes agree on a model, then times them in turns."""

import sys
from dataclasses import dataclass

import numpy as np

from bench_models.routes import ROUTES, Setup, Step
from bench_models.timing import time_turn
from bench_models.workload import Workload

# The relative error of the output that f32 may have, in any order of summing.
F32_TOLERANCE = 1e-3
# In fewer bits, random weights magnify rounding to a few tenths. Unrelated outputs differ by 1.4.
NARROW_TOLERANCE = 0.7


@dataclass(frozen=True)
class Result:
    label: str
    turn_ms: dict[str, list[float]]  # by route

    def best_ms(self, route: str) -> float:
        """A busy machine only adds time, so the best turn counts."""
        return min(self.turn_ms[route])

    def speedup(self, route: str) -> float:
        """Over the fastest peer that treats weights as the route does, or if none ran, of all."""
        peers = [name for name in self.turn_ms if ROUTES[name].is_peer]
        is_live = ROUTES[route].has_live_weights
        alike = [name for name in peers if ROUTES[name].has_live_weights == is_live]
        return min(map(self.best_ms, alike or peers)) / self.best_ms(route)


def _check_agreement(label: str, steps: dict[str, Step], setup: Setup) -> None:
    """A time counts only if the output is that of the first route, which is a peer."""
    outputs = {route: step().copy() for route, step in steps.items()}
    first, expected = next(iter(outputs.items()))
    tolerance = F32_TOLERANCE if setup.dtype == "f32" else NARROW_TOLERANCE
    for route, output in outputs.items():
        if output.shape != expected.shape:
            sys.exit(f"{label}: {route} gives {output.shape}, and {first} {expected.shape}")
        error = float(np.linalg.norm(output - expected) / np.linalg.norm(expected))
        if not error <= tolerance:
            sys.exit(f"{label}: the output of {route} is {error:.1e} off that of {first}")
        if route != first:
            print(f"{label}: {route} is within {error:.1e} of {first}", file=sys.stderr)


def race(label: str, workload: Workload, routes: list[str], setup: Setup, turns: int) -> Result:
    steps = {
        name: ROUTES[name].make_step(workload, setup)
        for name in routes
        if workload.has_network or not ROUTES[name].is_pytorch
    }
    _check_agreement(label, steps, setup)
    turn_ms: dict[str, list[float]] = {name: [] for name in steps}
    for _ in range(turns):
        for name, step in steps.items():
            turn_ms[name].append(time_turn(step))
    return Result(label, turn_ms)
