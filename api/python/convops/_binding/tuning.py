"""Timing the instances that take a problem, and recording the winner in the tuning db."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from convops._binding import library as c
from convops._binding.interrupt import interruptible
from convops._binding.plan import Math, Options, context_for, forget_plans, recording_problems
from convops._binding.problem import Problem
from convops._errors import InvalidError

_OUTCOMES = ("timed", "verified", "skipped", "wrong", "failed")

ProblemLike = Mapping[str, Any] | str


@dataclass(frozen=True)
class Candidate:
    """One instance's trial. `seconds` is 0 unless the outcome is "timed"; `detail` says why."""

    instance: str
    outcome: str
    seconds: float
    workspace_bytes: int
    detail: str


@dataclass(frozen=True)
class Ranking:
    """A problem in full, and its candidates, the winner first."""

    problem: dict[str, Any]
    candidates: list[Candidate]


def tune(
    work: Callable[[], object] | ProblemLike | Iterable[ProblemLike],
    *,
    time_budget: float | None = None,
    store: bool = True,
    device: str | None = None,
    threads: int | None = None,
    math: Math | None = None,
) -> list[Ranking]:
    """Tunes each distinct problem of `work`. Later calls use the winners.

    `work` is a function without arguments, such as `lambda: model(x)`, which is called once to
    learn what it runs. Or it is a problem, or several: each a dict with the keys of a problem file,
    or its JSON. `time_budget` is in seconds for each problem. `device`, `threads` and `math`
    override what the function's calls used, or else the defaults. Ctrl-C stops it after the current
    candidate, and the problems that were finished stay tuned.
    """
    if callable(work):
        with recording_problems() as jobs:
            work()
        if not jobs:
            raise InvalidError("work made no call to convops, so there is nothing to tune")
    else:
        several = [work] if isinstance(work, Mapping | str) else work
        jobs = [(Problem(keys), Options()) for keys in several]

    overrides: dict[str, Any] = {"device": device, "threads": threads, "math": math}
    overrides = {name: value for name, value in overrides.items() if value is not None}
    distinct = {
        (json.dumps(problem.keys()), options._replace(**overrides)): problem
        for problem, options in jobs
    }
    try:
        with interruptible() as progress:
            settings = c.TuneOptions(
                time_budget=time_budget or 0, no_store=not store, progress=progress
            )
            return [_rank(problem, options, settings) for (_, options), problem in distinct.items()]
    finally:
        forget_plans()


def _rank(problem: Problem, options: Options, settings: c.TuneOptions) -> Ranking:
    ranking = c.Handle(c.ranking_destroy)
    c.tune(context_for(options.device), problem.handle, options.struct(), settings, ranking)
    candidates = []
    for index in range(c.ranking_size(ranking)):
        info = c.CandidateInfo()
        c.ranking_get(ranking, index, info)
        candidates.append(
            Candidate(
                instance=info.instance.decode(),
                outcome=_OUTCOMES[info.outcome],
                seconds=info.seconds,
                workspace_bytes=info.workspace_bytes,
                detail=info.detail.decode(),
            )
        )
    return Ranking(problem.keys(), candidates)
