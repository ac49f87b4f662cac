"""Writing a model's layers as a problem file."""

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any, TextIO

from convops._binding.problem import Problem, to_json

_DEFAULTS = {
    "direction": "fwd",
    "groups": 1,
    "dilation": 1,
    "pad": 0,
    "output_padding": 0,
    "ceil_mode": False,
    "count_include_pad": True,
    "indices": False,
    "bias": False,
    "addend": False,
    "alpha": 1,
    "beta": 1,
    "activation": "none",
}


def _shortened(full: dict[str, Any]) -> dict[str, Any]:
    """Without the defaults, and without `output`, so that the batch is easy to edit."""
    del full["output"]
    if full.get("pad_end") == full.get("pad"):
        full.pop("pad_end", None)
    return {
        key: value
        for key, value in full.items()
        if any(item != _DEFAULTS.get(key) for item in (value if type(value) is list else [value]))
    }


def fold(layers: Iterable[tuple[str, Problem]]) -> list[dict[str, Any]]:
    """One problem for each distinct layer, with the name of its first occurrence and a count."""
    folded: dict[str, dict[str, Any]] = {}
    for name, problem in layers:
        keys = _shortened(problem.keys())
        folded.setdefault(json.dumps(keys), {"name": name, **keys, "count": 0})["count"] += 1
    return list(folded.values())


def write(problems: Iterable[Mapping[str, Any]], file: str | os.PathLike[str] | TextIO) -> None:
    text = "".join(to_json(problem, separators=(",", ":")) + "\n" for problem in problems)
    if isinstance(file, str | os.PathLike):
        with open(file, "w", encoding="utf-8") as stream:
            stream.write(text)
    else:
        file.write(text)
