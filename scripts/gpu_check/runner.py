"""Runs each check in a process of its own, so that a fault or a hang costs that check alone."""

import contextlib
import fnmatch
import json
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from pathlib import Path

SKIP_STATUS = 77
LOGGED_CHARACTERS = 20_000  # of each check's output, from its end


@dataclass(frozen=True)
class Check:
    name: str
    command: Sequence[object]
    environment: dict[str, str] = field(default_factory=dict)
    # Receives what the command printed, however it ended.
    collect: Callable[[str], None] | None = None


@dataclass(frozen=True)
class Result:
    stage: str
    check: str
    outcome: str  # passed, skipped, failed, crashed, hung or unfinished
    seconds: float = 0
    detail: str = ""


def judge(status: int, output: str) -> tuple[str, str]:
    """The outcome of a command that ended by itself, and a line that explains it."""
    lines = output.strip().splitlines() or [""]
    if status == 0:
        return "passed", ""
    if status == SKIP_STATUS:
        return "skipped", lines[-1].removeprefix("skipped: ")
    if status < 0:
        return "crashed", signal.strsignal(-status) or f"signal {-status}"
    return "failed", f"exit status {status}: {lines[-1][:200]}"


def stop(process: subprocess.Popen[bytes]) -> None:
    """Kills a process and its children. One that is stuck in a driver is left behind."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(5)


class Runner:
    """Appends to results.jsonl and log.txt as each check ends."""

    def __init__(self, folder: Path, environment: dict[str, str]) -> None:
        self.folder = folder
        self.environment = environment
        self.results: list[Result] = []
        self.stage = ""
        self.pattern = "*"
        self.deadline = 0.0
        self.patience = 0.0
        self._lock = threading.Lock()
        self._interrupted = False

    def begin(self, stage: str, seconds: float, patience: float, pattern: str) -> None:
        """Starts a stage. A check that runs for `patience` seconds counts as hung."""
        print(f"==== {stage}, for at most {max(seconds, 0):.0f} s", flush=True)
        self.stage = stage
        self.deadline = time.monotonic() + seconds
        self.patience = patience
        self.pattern = pattern

    def record(self, result: Result, log: str = "") -> None:
        with self._lock:
            self.results.append(result)
            with (self.folder / "results.jsonl").open("a") as file:
                print(json.dumps(asdict(result)), file=file)
            with (self.folder / "log.txt").open("a") as file:
                print(f"==== {result.stage}: {result.check}: {result.outcome}\n{log}", file=file)
            line = f"{result.outcome:<11}{result.seconds:5.0f} s  {result.check}  {result.detail}"
            print(line.rstrip(), flush=True)

    def skip(self, check: str, reason: str) -> None:
        self.record(Result(self.stage, check, "skipped", detail=reason))

    def run_all(self, checks: Iterable[Check], side_by_side: int = 1) -> None:
        wanted = [check for check in checks if fnmatch.fnmatchcase(check.name, self.pattern)]
        if not wanted:
            self.skip("all", f"no check matches {self.pattern}")
        with ThreadPoolExecutor(side_by_side) as pool:
            try:
                list(pool.map(self.run, wanted))
            except KeyboardInterrupt:
                self._interrupted = True
                raise

    def run(self, check: Check) -> bool:
        """Returns whether the check passed."""
        start = time.monotonic()
        command = [str(word) for word in check.command]
        if self._interrupted or start >= self.deadline:
            self.record(Result(self.stage, check.name, "unfinished", detail="not started"))
            return False
        # A file, not a pipe, so that a child that outlives its parent cannot hold up the read.
        with tempfile.TemporaryFile() as file:
            process = subprocess.Popen(
                command,
                env=self.environment | check.environment,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
            ended = self._wait(process, min(start + self.patience, self.deadline))
            file.seek(0)
            output = file.read().decode(errors="replace")
        seconds = time.monotonic() - start
        if ended:
            outcome, detail = judge(process.returncode, output)
        elif seconds >= self.patience:
            outcome, detail = "hung", f"killed after {self.patience:.0f} s"
        else:
            outcome, detail = "unfinished", "stopped with its stage"
        if check.collect:
            check.collect(output)
        settings = [f"{name}='{value}'" for name, value in check.environment.items()]
        log = f"$ {' '.join(settings + command)}\n{output[-LOGGED_CHARACTERS:]}"
        self.record(Result(self.stage, check.name, outcome, round(seconds, 1), detail), log)
        return outcome == "passed"

    def _wait(self, process: subprocess.Popen[bytes], limit: float) -> bool:
        try:
            while not self._interrupted and time.monotonic() < limit:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(0.1)
                    return True
            return False
        finally:
            if process.returncode is None:
                stop(process)
