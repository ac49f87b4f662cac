"""The limits that docs/problems.md states."""

import json
import os

import pytest


def test_a_file_over_the_limit_is_refused_unread(profiler):
    os.truncate(profiler.folder / profiler.write("huge", ""), (256 << 20) + 1)
    assert "huge is over the limit of 268435456 bytes" in profiler.refusal("show", "huge")


def test_an_endless_stream_is_refused(profiler):
    assert "over the limit" in profiler.refusal("show", "/dev/zero")


@pytest.mark.parametrize(
    "template",
    [
        '{"op": "max_pool", "input": [1, 1, 4], "kernel": 2, "name": "TEXT"}',
        "op,input,kernel,name\nmax_pool,1x1x4,2,TEXT",
        "ic1oc1iw4kw2nTEXT",
        "MIOpenDriver conv -F 1 -t TEXT",
    ],
)
def test_one_problem_may_take_64_kib(profiler, template):
    assert len(profiler.read(template.replace("TEXT", "a" * 65_000))) == 1
    file = profiler.write("long", template.replace("TEXT", "a" * 65_537))
    assert "over the limit of 65536 bytes" in profiler.refusal("show", file)


@pytest.mark.parametrize("depth", [16, 30_000])
def test_json_may_nest_16_deep(profiler, conv, depth):
    def nested(levels):
        return "[" * levels + "]" * levels

    start = json.dumps(conv)[:-1] + ', "why": '
    assert len(profiler.read(start + nested(15) + "}")) == 1
    for text in (start + nested(depth) + "}", f"input,kernel,operands\n1x1x4,2,{nested(depth)}"):
        assert "nested more than 16 deep" in profiler.refusal("show", profiler.write("deep", text))


@pytest.mark.parametrize("command", ["tune", "bench", "verify"])
def test_a_problem_too_large_for_memory_says_what_it_needs(profiler, pools, command):
    huge = {"name": "huge", "op": "avg_pool", "input": [2**20, 2**10, 2**10, 2**10], "kernel": 1}
    assert f"huge: it needs {2 * 4 * 2**50} bytes" in profiler.refusal(command, *pools(1), huge)
    assert profiler.row("show", huge)["output"] == huge["input"]


def test_100_000_problems_load_from_one_line(profiler, pools):
    file = profiler.write("many.json", json.dumps(pools(100_000)))
    assert profiler.row("verify", file, "--shard", "1/100000")["name"] == "p99999"


def test_100_000_records_load(profiler, records):
    many = records(100_000)
    profiler.write("db.jsonl", many)
    assert profiler.row("bench", many[-1]["problem"])["source"] == "db"


def test_a_db_over_the_limit_is_left_alone(profiler, pools):
    os.truncate(profiler.folder / profiler.write("db.jsonl", ""), (1 << 30) + 1)
    assert "over the limit of 1073741824" in profiler.run("bench", *pools(1)).stderr
    profiler.run("tune", *pools(1), status=1)
    assert profiler.db.stat().st_size == (1 << 30) + 1
