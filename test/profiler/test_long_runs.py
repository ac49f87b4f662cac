"""Interrupting, resuming, sharding, and sharing the machine."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest


def interrupt(profiler, signal_number, *arguments):
    """Stops a command after its second row. A small pipe keeps it from running far ahead."""
    with profiler.start(*arguments, "--json", bufsize=0, pipesize=4096) as process:
        head = process.stdout.readline() + process.stdout.readline()
        process.send_signal(signal_number)
        rest, errors = process.communicate()
    return process.returncode, [json.loads(line) for line in (head + rest).splitlines()], errors


def tuned_channels(profiler, *flags):
    return sorted(row["problem"]["input"][1] for row in profiler.rows("db", "show", *flags))


@pytest.mark.parametrize(
    ("signal_number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]
)
def test_an_interrupted_tune_keeps_its_work_and_resumes(profiler, pools, signal_number, status):
    file = profiler.write("list.jsonl", pools(30))
    code, first, errors = interrupt(profiler, signal_number, "tune", file)
    assert code == status
    assert status < 0 or f"the {len(first)} tuned so far are kept".encode() in errors
    assert 2 <= len(first) <= len(tuned_channels(profiler)) < 30

    second = profiler.rows("tune", file)
    assert second[: len(first)] == [row | {"resumed": True} for row in first]
    assert "resumed" not in second[-1]
    assert tuned_channels(profiler) == list(range(1, 31))
    assert list(profiler.folder.glob("*resume*")) == []  # so the next run tunes afresh


def test_only_the_same_work_on_the_same_db_resumes(profiler, pools):
    file = profiler.write("list.jsonl", pools(30))
    interrupt(profiler, signal.SIGINT, "tune", file)
    other = interrupt(profiler, signal.SIGINT, "tune", file, "--time-budget", "9")[1]
    profiler.db.unlink()
    emptied = interrupt(profiler, signal.SIGINT, "tune", file)[1]
    assert not any("resumed" in row for row in other + emptied)


@pytest.mark.parametrize("command", ["bench", "verify"])
def test_ctrl_c_ends_the_other_commands(profiler, pools, command):
    status, rows, _ = interrupt(profiler, signal.SIGINT, command, *pools(100))
    assert status == 130
    assert len(rows) < 100


def test_a_timing_beside_a_busy_process_is_stored_only_on_trust(profiler):
    if not Path("/proc/self/schedstat").exists():
        pytest.skip("this kernel does not say how long a thread waited for a core")
    # One run is many time slices long, and the two processes share one core.
    slow = {"name": "slow", "input": [1, 64, 24, 24], "out_channels": 64, "kernel": 3}
    pinned = ("taskset", "--cpu-list", str(min(os.sched_getaffinity(0))))
    command = ("tune", slow, "--instance", "generic", "--json")
    with subprocess.Popen([*pinned, "sh", "-c", "while :; do :; done"]) as busy:
        try:
            profiler.run(*command, "--db", "trusted", "--time-budget", "1e-9", wrapper=pinned)
            del profiler.env["CONVOPS_TRUST_TIMINGS"]
            result = profiler.run(*command, wrapper=pinned)
        finally:
            busy.kill()
    assert json.loads(result.stdout)["source"] == "disturbed"
    assert "slow: its timing was disturbed, so no winner is stored" in result.stderr
    assert not profiler.db.exists()
    assert tuned_channels(profiler, "--db", "trusted") == [64]


def test_skip_tuned_tunes_only_what_is_new(profiler, pools):
    profiler.run("tune", *pools(2))
    assert profiler.row("tune", *pools(3), "--skip-tuned")["name"] == "p2"
    assert profiler.rows("tune", *pools(3), "--skip-tuned") == []
    assert len(profiler.rows("tune", *pools(3))) == 3


@pytest.mark.parametrize(("first", "count"), [(0, 3), (1, 3), (1, 1), (1, 9)])
def test_shards_cover_the_list_once(profiler, pools, first, count):
    shards = [
        [row["name"] for row in profiler.rows("verify", *pools(7), "--shard", f"{i}/{count}")]
        for i in range(first, first + count)
    ]
    assert sorted(name for shard in shards for name in shard) == [f"p{i}" for i in range(7)]
    assert max(map(len, shards)) - min(map(len, shards)) <= 1


def test_the_manuals_slurm_recipe_works_with_local_processes(profiler, root, pools):
    manual = (root / "docs/profiler.md").read_text()
    script = re.search(r"```sh\n(#!/bin/sh\n#SBATCH.*?)```", manual, re.DOTALL)[1]
    merge = re.search(r'--wrap "(.*)"', manual)[1]
    first, last = map(int, re.search(r"--array=(\d+)-(\d+)", script).groups())
    profiler.write("layers.jsonl", pools(20))
    path = f"{profiler.program.parent}{os.pathsep}{os.environ['PATH']}"

    def submit(text, **variables):
        env = profiler.env | {"PATH": path} | {k: str(v) for k, v in variables.items()}
        return subprocess.Popen(["sh", "-c", text], cwd=profiler.folder, env=env)

    tasks = [
        submit(script, SLURM_ARRAY_TASK_ID=i, SLURM_CPUS_PER_TASK=1) for i in range(first, last + 1)
    ]
    assert [task.wait() for task in tasks] == [0] * len(tasks)
    assert submit(merge).wait() == 0
    assert tuned_channels(profiler) == list(range(1, 21))
