"""Overrides that take lists, and problems that are given twice."""

import csv
import io
import itertools


def test_every_combination_runs(profiler, conv):
    flags = "--batch 1,2 --dtype fp32,bf16 --direction fwd,bwd_data --threads 1,2 --rounds 1"
    rows = profiler.rows("bench", conv, *flags.split())
    assert [(r["batch"], r["direction"], r["dtype"], r["threads"]) for r in rows] == list(
        itertools.product([1, 2], ["fwd", "bwd_data"], ["f32", "bf16"], [1, 2])
    )
    assert all(f".conv_{row['direction']}.{row['dtype']}." in row["instance"] for row in rows)


def test_each_combination_has_its_own_record_column_and_total(profiler, pools):
    table = profiler.run("tune", *pools(2), "--threads", "1,3").stdout
    assert table.count("total") == 2
    assert "inline (threads 3), weighted by count" in table
    assert sorted(r["options"]["threads"] for r in profiler.rows("db", "show")) == [1, 1, 3, 3]
    printed = profiler.run("verify", *pools(1), "--dtype", "f16,bf16", "--csv").stdout
    assert [row["dtype"] for row in csv.DictReader(io.StringIO(printed))] == ["f16", "bf16"]


def test_a_sweep_of_directions_leaves_out_poolings_weight_gradient(profiler, conv, pools):
    arguments = ("show", conv, *pools(1), "--direction", "fwd,bwd_weight")
    assert [(row["op"], row["direction"]) for row in profiler.rows(*arguments)] == [
        *(("conv", "fwd"), ("max_pool", "fwd"), ("conv", "bwd_weight"))
    ]
    assert "pooling has no bwd_weight" in profiler.run(*arguments).stderr


def test_equal_problems_are_tuned_once_and_in_one_shard(profiler, conv, pools):
    same = conv | {"name": "same", "pad": 0, "pad_mode": "same_upper", "count": 2}
    problems = (conv | {"name": "first"}, *pools(1), same)
    first, other, again = profiler.rows("tune", *problems, "--threads", "1")
    assert (again["same_as"], again["candidates"]) == ("first", first["candidates"])
    assert "same_as" not in first | other
    shard = profiler.rows("verify", *problems, "--shard", "1/2")
    assert [row["name"] for row in shard] == ["first", "same"]
