"""f64 and fp8 in the commands."""

import pytest

LAYERS = [
    {"input": [1, 20, 9, 9], "out_channels": 24, "kernel": 3, "bias": True, "activation": "gelu"}
    | {"operands": {"bias": {"dtype": "f32"}}},
    {"op": "avg_pool", "input": [1, 24, 9, 9], "kernel": 3, "stride": 2, "pad": 1},
]


@pytest.mark.parametrize("dtype", ["f64", "f8_e4m3", "f8_e5m2"])
def test_a_tuned_winner_is_found_again(profiler, dtype):
    arguments = (profiler.write("layers.jsonl", LAYERS), "--dtype", dtype, "--threads", "1")
    assert profiler.rows("verify", *arguments)
    assert profiler.rows("tune", *arguments)
    rows = profiler.rows("bench", *arguments, "--rounds", "1")
    assert [row["source"] for row in rows] == ["db"] * len(LAYERS)
    assert all(f".{dtype}." in row["instance"] for row in rows)


def test_f64_keeps_all_the_digits_of_alpha(profiler, conv):
    layer = conv | {"alpha": 1.0000000001}
    assert profiler.row("show", layer)["alpha"] == 1
    assert profiler.row("show", layer | {"dtype": "double"})["alpha"] == 1.0000000001
