"""Runs convops-profiler as a user would. CONVOPS_BUILD names the build folder (build/cpu)."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("CONVOPS_BUILD", ROOT / "build/cpu")).resolve()


def assert_has(rows, *expected):
    assert len(rows) == len(expected)
    for row, wanted in zip(rows, expected, strict=True):
        assert {key: row.get(key) for key in wanted} == wanted


class Profiler:
    """The program, in a folder of its own with a db of its own."""

    def __init__(self, folder):
        self.program = BUILD / "bin/convops-profiler"
        self.folder = folder
        self.db = folder / "db.jsonl"
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("CONVOPS_")}
        self.env |= {"CONVOPS_DB": str(self.db), "OMP_WAIT_POLICY": "passive"}
        self.env["CONVOPS_TRUST_TIMINGS"] = "1"  # so that a busy machine stores winners too

    def start(self, *arguments, wrapper=(), env=None, **options):
        """A problem may stand among the arguments as a dict."""
        words = [json.dumps(a) if isinstance(a, dict) else str(a) for a in arguments]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(
            [*wrapper, self.program, *words],
            cwd=self.folder,
            env=self.env | (env or {}),
            **pipes | options,
        )

    def run(self, *arguments, status=0, stdin="", **options):
        with self.start(*arguments, **options) as process:
            out, err = process.communicate(stdin.encode())
        result = subprocess.CompletedProcess(
            process.args, process.returncode, (out or b"").decode(), (err or b"").decode()
        )
        assert result.returncode == status, result.stderr
        return result

    def rows(self, *arguments, **options):
        output = self.run(*arguments, "--json", **options).stdout
        return [json.loads(line) for line in output.splitlines()]

    def row(self, *arguments, **options):
        (only,) = self.rows(*arguments, **options)
        return only

    def refusal(self, *arguments, **options):
        """The message for bad input, which prints no result and leaves the db as it was."""
        before = self.db.read_bytes() if self.db.exists() else None
        result = self.run(*arguments, status=2, **options)
        assert result.stdout == ""
        assert (self.db.read_bytes() if self.db.exists() else None) == before
        return result.stderr

    def write(self, name, content):
        """Text, bytes, or a list of objects to write one per line."""
        if isinstance(content, list):
            content = "".join(json.dumps(item) + "\n" for item in content)
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def read(self, text, *flags):
        """The problems in a file with this content, whose name gives no hint of its format."""
        return self.rows("show", self.write("layers", text), *flags)


@pytest.fixture
def profiler(tmp_path):
    return Profiler(tmp_path)


@pytest.fixture(scope="session")
def build():
    return BUILD


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture
def conv():
    return {"op": "conv", "input": [1, 8, 6, 6], "out_channels": 16, "kernel": 3, "pad": 1}


@pytest.fixture
def pools():
    """Makes distinct problems that are quick to tune."""

    def make(count, first=0):
        return [
            {"name": f"p{i}", "op": "max_pool", "input": [1, 1 + i, 4, 4], "kernel": 2}
            for i in range(first, first + count)
        ]

    return make


@pytest.fixture
def records(profiler, pools):
    """Makes distinct db records for this machine, of problems that `pools` does not make."""
    profiler.run("tune", *pools(1), "--db", "model.jsonl", "--instance", "generic")
    model = profiler.row("db", "show", "--db", "model.jsonl")

    def make(count):
        shapes = ({"op": "max_pool", "input": [1, 1 + i, 9, 9], "kernel": 3} for i in range(count))
        return [model | {"problem": shape} for shape in shapes]

    return make


@pytest.fixture
def onednn(profiler):
    """Skips the test in a build without oneDNN."""
    if "libdnnl" not in subprocess.check_output(["ldd", profiler.program], text=True):
        pytest.skip("this build has no oneDNN; `scripts/install-deps onednn` adds it")
