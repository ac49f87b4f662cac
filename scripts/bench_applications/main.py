"""Races unchanged applications under `python -m convops run` against themselves without it.

The two processes take turns, after their results have been compared. Prints a Markdown table of
each one's best turn. Needs the package convops, `scripts/install-deps applications`, and an idle
machine. Plans use the tuning db, so set CONVOPS_DB=/dev/null for untuned times.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench_applications import programs
from convops._timing import best_turns

ROOT = Path(__file__).resolve().parents[2]
TURN_SECONDS = 1.0
# No package may report home or install anything.
OFFLINE = {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "false", "ORT_DISABLE_TELEMETRY": "1"}


class Process:
    """One application, which waits for its turns."""

    def __init__(self, launcher: list[str], name: str, folder: Path) -> None:
        packages = filter(None, [os.environ.get("PYTHONPATH"), str(ROOT / ".deps/applications")])
        self._process = subprocess.Popen(
            [sys.executable, *launcher, programs.__file__, name, folder],
            env={**os.environ, **OFFLINE, "PYTHONPATH": os.pathsep.join(packages)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self._wait()
        self.result: NDArray[Any] = np.load(folder / "result.npy")

    def _wait(self) -> None:
        assert self._process.stdout
        if not self._process.stdout.readline():
            sys.exit("the application failed")

    def do_job(self) -> None:
        print(file=self._process.stdin, flush=True)
        self._wait()

    def close(self) -> None:
        self._process.communicate()


def _difference(ours: NDArray[Any], stock: NDArray[Any]) -> str:
    if ours.shape != stock.shape:
        return "another shape"
    if stock.dtype.kind == "U":
        return "the same text" if np.array_equal(ours, stock) else "another text"
    return f"{np.abs(ours - stock).max() / np.abs(stock).max():.0e}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--application", nargs="+", choices=programs.PROGRAMS, default=list(programs.PROGRAMS))
    add("--math", default="strict")
    add("--turns", type=int, default=7)
    add("--cache", type=Path, default=ROOT / "build/bench-applications", help="for the models")
    given = parser.parse_args()
    given.cache.mkdir(parents=True, exist_ok=True)

    print("| application | stock, ms | convops, ms | speed-up | difference |")
    print("| --- | --- | --- | --- | --- |")
    for name in given.application:
        stock = Process([], name, given.cache)
        ours = Process(["-m", "convops", "run", "--math", given.math], name, given.cache)
        jobs = {"stock": stock.do_job, "ours": ours.do_job}
        stock_ms, our_ms = best_turns(jobs, given.turns, TURN_SECONDS).values()
        cells = f"{stock_ms:.1f} | {our_ms:.1f} | {stock_ms / our_ms:.2f}"
        print(f"| {name} | {cells} | {_difference(ours.result, stock.result)} |", flush=True)
        stock.close()
        ours.close()
