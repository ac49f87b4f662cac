"""Races a model in stock ONNX Runtime against the plugin, and says where the plugin's time goes."""

import functools
import json
import math
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from convops._binding.plan import Math
from convops._errors import InvalidError
from convops._onnx.inputs import Feed
from convops._timing import best_turns
from convops.onnxruntime import PROVIDER, ComputeDType, add_to

_PROFILED_RUNS = 3
_FATAL_ERRORS_ONLY = 4
# The profile has their bodies' nodes too, which would count twice.
_CONTROL_FLOW = {"If", "Loop", "Scan"}

Setting = tuple[Math, ComputeDType]


def _options(threads: int) -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = _FATAL_ERRORS_ONLY  # the others are raised
    return options


def _open(model: str, options: onnxruntime.SessionOptions, feed: Feed) -> tuple[Any, list[Any]]:
    """A session, and the results of its first run."""
    try:
        session = onnxruntime.InferenceSession(model, options, enable_fallback=False)
        return session, session.run(None, feed)
    except Exception as error:  # its exceptions have no base of their own
        raise InvalidError(
            f"ONNX Runtime could not run the model on these inputs; --inputs FILE.npz or "
            f"--input NAME=SHAPE gives others ({str(error).strip()})"
        ) from None


def difference(results: Sequence[Any], wanted: Sequence[Any]) -> str:
    """The largest difference in any tensor, over the largest finite magnitude in that tensor."""
    worst = 0.0
    for ours, theirs in zip(results, wanted, strict=True):
        if not isinstance(theirs, np.ndarray) or theirs.dtype.kind not in "biuf":
            continue  # sequences, maps and strings are ONNX Runtime's own work
        if ours.shape != theirs.shape:
            return "another shape"
        differs = (ours != theirs) & ~(np.isnan(ours) & np.isnan(theirs))
        gap = np.abs(ours[differs].astype(np.float64) - theirs[differs]).max(initial=0)
        largest = np.abs(theirs[np.isfinite(theirs)].astype(np.float64)).max(initial=0)
        worst = max(worst, math.inf if np.isnan(gap) else gap / (largest or 1))
    return f"{worst:.1e}" if worst else "0"


def _print_table(rows: Sequence[Sequence[str]], numeric: range) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = [
            cell.rjust(width) if i in numeric else cell.ljust(width)
            for i, (cell, width) in enumerate(zip(row, widths, strict=True))
        ]
        print("  ".join(cells).rstrip())


def _race(model: str, feed: Feed, settings: Sequence[Setting], threads: int, turns: int) -> None:
    stock, wanted = _open(model, _options(threads), feed)
    # A model that draws random numbers differs from itself.
    sessions = {"stock": stock}
    differences = {"stock": difference(stock.run(None, feed), wanted)}
    for math_name, dtype in settings:
        options = _options(threads)
        add_to(options, math_name, dtype)
        label = f"convops {math_name} {dtype}"
        sessions[label], results = _open(model, options, feed)
        differences[label] = difference(results, wanted)

    runs = {
        label: functools.partial(session.run, None, feed) for label, session in sessions.items()
    }
    best_ms = best_turns(runs, turns)
    rows = [
        (label, f"{ms:.3f}", f"{best_ms['stock'] / ms:.2f}", differences[label])
        for label, ms in best_ms.items()
    ]
    _print_table([("session", "ms", "speed-up", "difference"), *rows], numeric=range(1, 4))


def _microseconds_by_operator(profile: Path) -> Counter[str]:
    """The groups count as one operator, PROVIDER. The first run plans, and is left out."""
    events = json.loads(profile.read_text(encoding="utf-8", errors="replace"))
    first_run = next(event for event in events if event["name"] == "model_run")
    times: Counter[str] = Counter()
    for event in events:
        is_kernel = event["cat"] == "Node" and event["name"].endswith("_kernel_time")
        if is_kernel and event["ts"] >= first_run["ts"] + first_run["dur"]:
            is_ours = event["args"]["provider"] == PROVIDER
            times[PROVIDER if is_ours else event["args"]["op_name"]] += event["dur"]
    return Counter({op: spent for op, spent in times.items() if op not in _CONTROL_FLOW})


def _print_what_was_left(model: str, feed: Feed, setting: Setting, threads: int) -> None:
    with tempfile.TemporaryDirectory(prefix="convops-") as folder:
        summary_file = Path(folder, "summary.json")
        options = _options(threads)
        options.enable_profiling = True
        options.profile_file_prefix = str(Path(folder, "profile"))
        add_to(options, *setting, summary_file=summary_file)
        session, _ = _open(model, options, feed)
        for _ in range(_PROFILED_RUNS):
            session.run(None, feed)
        times = _microseconds_by_operator(Path(session.end_profiling()))
        summary = json.loads(summary_file.read_text(encoding="utf-8"))

    total = max(times.total(), 1)
    print(
        f"convops ({' '.join(setting)}) claimed {summary['claimed']} nodes in {summary['groups']} "
        f"groups, which take {times.pop(PROVIDER, 0) / total:.1%} of the time."
    )
    # The profile names an operator without its domain.
    left = {entry["operator"].rpartition(".")[2]: entry for entry in summary["left"]}
    if not left:
        print("Nothing was left to ONNX Runtime.")
        return
    fused = {"nodes": "", "reason": "ONNX Runtime made it for the nodes that were left"}
    rows = [("left to ONNX Runtime", "nodes", "time", "reason")]
    for op in sorted({*left, *times}, key=lambda op: (-times[op], op)):
        entry = left.get(op, fused)
        rows.append((op, str(entry["nodes"]), f"{times[op] / total:.1%}", entry["reason"]))
    _print_table(rows, numeric=range(1, 3))


def bench(model: str, feed: Feed, settings: Sequence[Setting], threads: int, turns: int) -> None:
    for name, data in feed.items():
        print(f"input {name}: {data.dtype} {'x'.join(map(str, data.shape)) or 'scalar'}")
    print(flush=True)
    _race(model, feed, settings, threads, turns)
    print()
    _print_what_was_left(model, feed, settings[0], threads)
