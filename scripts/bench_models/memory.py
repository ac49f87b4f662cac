"""The peak memory of a process that loads a model on one side, and runs it."""

import dataclasses
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from bench_models.routes import Setup, Side
from bench_models.workload import Workload

STEPS = 2  # ONNX Runtime plans its memory in the first, and uses the plan in the second
KIB_PER_MIB = 1024


def _run(side: Side, workload: Workload, setup: Setup) -> float:
    step = side.prepare(workload, setup).step
    for _ in range(STEPS):
        step()
    # Unlike getrusage's peak, this one is not inherited from the parent.
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / KIB_PER_MIB


def peak_mib(side: Side, workload: Workload, setup: Setup) -> float:
    unloaded = dataclasses.replace(workload)  # without what its properties have cached
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_run, side, unloaded, setup).result()
