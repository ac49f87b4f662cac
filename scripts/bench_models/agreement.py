"""A time counts only if the side computes what the first side does, which is a peer."""

import math
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench_models.routes import Setup, Side
from bench_models.workload import Workload

# The relative error of the output that f32 may have, in any order of summing.
F32_TOLERANCE = 1e-3
# In fewer bits, random weights magnify rounding to a few tenths. Unrelated outputs differ by 1.4.
NARROW_TOLERANCE = 0.7
# An inner tensor lies before most of that growth. Without VNNI the peers' 8-bit sums saturate,
# which alone puts them 0.13 apart.
NARROW_INNER_TOLERANCE = 0.25
# An output that rounding moves still keeps its root mean square, within this factor.
LOUDNESS_FACTOR = 1.5

Outputs = Mapping[Side, NDArray[Any]]


class DisagreementError(Exception):
    pass


def _compare(label: str, outputs: Outputs, tolerance: float, where: str) -> None:
    (first, expected), *others = outputs.items()
    for side, output in others:
        if output.shape != expected.shape:
            raise DisagreementError(f"{side} gives {output.shape}, and {first} {expected.shape}")
        error = float(np.linalg.norm(output - expected) / np.linalg.norm(expected))
        if not error <= tolerance:
            raise DisagreementError(f"{side} is {error:.1e} off {first} at {where}")
        print(f"{label}: {side} is within {error:.1e} of {first} at {where}", file=sys.stderr)


def _compare_loudness(outputs: Outputs) -> None:
    (first, expected), *others = outputs.items()
    for side, output in others:
        ratio = math.sqrt(np.square(output).mean() / np.square(expected).mean())
        if not 1 / LOUDNESS_FACTOR <= ratio <= LOUDNESS_FACTOR:
            raise DisagreementError(f"the output of {side} is {ratio:.2g} times that of {first}")


def check_agreement(label: str, outputs: Outputs, workload: Workload, setup: Setup) -> None:
    is_narrow = setup.dtype != "f32" or workload.is_quantized
    inner = workload.inner_tensor(setup.dtype)
    if inner is None:
        _compare(label, outputs, NARROW_TOLERANCE if is_narrow else F32_TOLERANCE, "the output")
        return
    _compare_loudness(outputs)
    with tempfile.TemporaryDirectory(prefix="convops-") as folder:
        part = workload.up_to(inner, Path(folder))
        tensors = {side: side.prepare(part, setup).step().copy() for side in outputs}
    _compare(label, tensors, NARROW_INNER_TOLERANCE if is_narrow else F32_TOLERANCE, inner)
