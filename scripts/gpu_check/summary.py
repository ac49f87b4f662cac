"""A few lines on everything in the results folder, earlier runs included."""

import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from .runner import read_rows

Row = dict[str, Any]


def latest(path: Path, *keys: str) -> list[Row]:
    """The rows of a JSON Lines file; of those with the same keys, the last."""
    return list({tuple(row.get(key) for key in keys): row for row in read_rows(path)}.values())


def kind_of(row: Row) -> str:
    if "pool" in row["shape"]:
        return "all pooling layers"
    return "all grouped layers" if re.search(r" g\d", row["shape"]) else "all dense layers"


def timing_lines(rows: list[Row]) -> list[str]:
    groups: dict[tuple[str, str, str], list[Row]] = defaultdict(list)
    for row in rows:
        if "ms" not in row:
            continue
        setting = (
            f"{row.get('stage', 'bench')}: {row['dtype']} {row['layout']} batch {row['batch']}"
        )
        for part in (row["suite"], kind_of(row)):
            groups[setting, row["direction"], part].append(row)

    lines = []
    for (setting, direction, part), members in sorted(groups.items()):
        ours = sum(row["count"] * row["ms"] for row in members)
        line = f"{setting:<36} {direction:<10} {part:<18} {len(members):3} layers {ours:10.3f} ms"
        if raced := [row for row in members if "peer_ms" in row]:
            theirs = sum(row["count"] * row["peer_ms"] for row in raced)
            ratio = theirs / sum(row["count"] * row["ms"] for row in raced)
            line += f"  cuDNN/ours {ratio:.2f} on {len(raced)}"
        lines.append(line)
    if any(row.get("emulated") for row in rows):
        lines.append("EMULATED: these are the host's times, and say nothing about a GPU")
    return lines


def summarise(folder: Path) -> str:
    lines = timing_lines(
        latest(
            folder / "bench.jsonl",
            "stage",
            "suite",
            "name",
            "batch",
            "direction",
            "dtype",
            "layout",
        )
    )
    results = latest(folder / "results.jsonl", "stage", "check")
    lines += [
        f"{row['outcome']}: {row['stage']}: {row['check']}: {row['detail']}"
        for row in results
        if row["outcome"] not in ("passed", "unfinished")
    ]
    for stage in dict.fromkeys(row["stage"] for row in results):
        counts = Counter(row["outcome"] for row in results if row["stage"] == stage)
        lines.append(f"{stage}: " + ", ".join(f"{n} {outcome}" for outcome, n in counts.items()))
    return "\n".join(lines) + "\n"
