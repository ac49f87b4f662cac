"""Flags, sources and exit statuses."""

import json
import re

import pytest

SHAPE = "--input 1x8x6x6 --out-channels 8 --kernel 3"


def test_version_is_the_projects(profiler, root):
    assert profiler.run("--version").stdout == (root / "VERSION").read_text()


@pytest.mark.parametrize("command", ["", "tune", "bench", "verify", "show", "list", "db merge"])
def test_help_has_examples_and_the_manual_has_its_flags(profiler, root, command):
    text = profiler.run(*command.split(), "--help").stdout
    assert "convops-profiler tune resnet50" in text
    manual = (root / "docs/profiler.md").read_text()
    keys = (root / "docs/problems.md").read_text()
    for flag in re.findall(r"^  --([a-z-]+)", text, re.MULTILINE):
        assert f"--{flag}" in manual or f"`{flag.replace('-', '_')}`" in keys


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "a command is needed"),
        (
            "tunes resnet50",
            'expected a command (tune, bench, verify, show, list, db), but found "tu',
        ),
        ("--json show resnet50", 'but found "--json"'),
        ("db", "a command is needed: show, merge, prune"),
        ("db list", 'but found "list"'),
        ("db show other.jsonl", "write --db other.jsonl"),
        ("db prune other.jsonl", "write --db other.jsonl"),
        ("db prune -- other.jsonl", "write --db other.jsonl"),
        ("db prune --threads 2", "--threads is not an option of prune"),
        ("db merge", "needs the files"),
        ("tune", "no problem was given"),
        ("tune resnet51", '"resnet51" is not a file, an inline problem or a bundled suite (audio'),
        ("tune .", "is a folder"),
        ("tune resnet50 --thread 2", "--thread is not an option of tune"),
        ("tune resnet50 --against onednn", "--against is not an option of tune"),
        ("tune resnet50 --db", "--db"),
        ("tune resnet50 --db= --json", "--db needs a value"),
        ("tune resnet50 --db --json", "--db needs a value"),
        ("tune resnet50 --db .", "must be a file, not a folder"),
        ("tune resnet50 --json --csv", "excludes"),
        ("tune resnet50 --threads 0", '--threads ("0") must be a whole number from 1 to 4096'),
        ("tune resnet50 --threads 1.5", "--threads"),
        ("tune resnet50 --threads 1,0", '--threads ("0")'),
        ("tune resnet50 --batch 1,,2", '--batch ("")'),
        ("tune resnet50 --batch 1,024", "could be the one number 1024"),
        ("tune resnet50 --dtype f32,f24", '--dtype ("f24")'),
        ("tune --input 1x1x44,100 --out-channels 8 --kernel 3", "could be the one number 44100"),
        ("tune resnet50 --batch -1", '--batch ("-1")'),
        ("tune resnet50 --batch 99999999999999999999", "--batch"),
        ("tune resnet50 --alignment 12", "power of two"),
        ("tune resnet50 --time-budget nan", "--time-budget"),
        ("tune resnet50 --time-budget 0", "--time-budget"),
        ("tune resnet50 --time-budget 1s", "--time-budget"),
        ("tune resnet50 --math loose", "must be one of strict, winograd, tf32, fast"),
        ("tune resnet50 --weights none", "must be one of packed, plain"),
        ("tune resnet50 --dtype f24", '--dtype ("f24") must be one of'),
        ("tune resnet50 --layout blocked --keep-going", '--layout ("blocked") must be one of'),
        ("tune resnet50 --device tpu", '--device ("tpu") must be one of'),
        ("tune resnet50 --device cuda:99", "cuda"),
        ("tune resnet50 --instance nothing", '--instance ("nothing") matches no name'),
        ("tune resnet50 --instance *.max_pool_fwd.*", "resnet50.0: no instance matching"),
        (
            "tune resnet50 pooling --direction bwd_weight",
            "pooling:1: direction bwd_weight does not",
        ),
        ("tune resnet50 --kernel 3", "need --input"),
        ("tune resnet50 --op conv", "--op needs --input"),
        ("tune resnet50 --shard 3", "must be I/N"),
        ("tune resnet50 --shard 5/4", "from 0 to 4"),
        ("tune resnet50 --shard 0/0", "the N of --shard"),
        (f"tune {SHAPE} --groups 3", "groups (3) must divide in_channels (8)"),
        (f"tune {SHAPE} --pad 1x", 'pad ("1x") must be whole numbers'),
        (f"tune {SHAPE} --stride 1x1x1", "one for each of the 2 spatial dimensions"),
        (f"tune {SHAPE} --kernel 9", "the output size (-2)"),
        ("bench resnet50 --against mkl", "must be one of onednn, cudnn"),
        ("bench resnet50 --against cudnn --device cpu", "does not run on --device cpu"),
        ("list --dtype f16", "--instance"),
        ("list --instance nothing", "no instance that matches"),
    ],
)
def test_a_bad_command_line_is_named(profiler, line, cause):
    assert cause in profiler.refusal(*line.split())
    assert list(profiler.folder.iterdir()) == []


@pytest.mark.parametrize("flag", ["--db", "--instance", "--device", "--dtype", "--report"])
def test_an_empty_value_is_not_the_default(profiler, conv, flag):
    assert f"{flag} needs a value" in profiler.refusal("tune", conv, flag, "")


def test_a_bad_last_problem_stops_the_run_before_the_first(profiler, conv, pools):
    profiler.run("tune", *pools(1))
    file = profiler.write("layers.jsonl", [conv, conv | {"kernel": 0}])
    assert "layers.jsonl:2: kernel[0] (0)" in profiler.refusal("tune", file)


def test_sources_mix_and_keep_their_order(profiler, conv):
    file = profiler.write("mine.jsonl", [conv, conv | {"name": "second"}])
    rows = profiler.rows(
        *("show", conv, file, "--batch", "2", "dcgan", "-", json.dumps([conv, conv])),
        *SHAPE.split(),
        stdin=json.dumps(conv),
    )
    assert [row["name"] for row in rows] == [
        *("inline.0", "mine.0", "second"),
        *(f"dcgan.{i}" for i in range(5)),
        *("stdin.0", "inline.1", "inline.2", "shape.0"),
    ]


@pytest.mark.parametrize("name", ["resnet50", "list", "db", "-dash", "a b, c.jsonl"])
def test_a_file_may_have_any_name(profiler, conv, name):
    profiler.write(name, [conv | {"name": "mine"}])
    words = ["--", name] if name.startswith("-") else [name]
    assert json.loads(profiler.run("show", "--json", *words).stdout)["name"] == "mine"


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        (
            "--op conv_transpose --input 2x4x5x6 --out-channels 6 --kernel 3x2 --groups 2 "
            "--stride 2 --dilation 1,2 --pad -1 --pad-end -1x0 --output-padding 1 --bias --addend "
            "--alpha .5 --beta -2 --activation RELU",
            {"op": "conv_transpose", "input": [2, 4, 5, 6], "out_channels": 6, "kernel": [3, 2]}
            | {"groups": 2, "stride": 2, "dilation": [1, 2], "pad": -1, "pad_end": [-1, 0]}
            | {"output_padding": 1, "bias": True, "addend": True, "alpha": 0.5, "beta": -2}
            | {"activation": "relu"},
        ),
        (
            "--op avg_pool --input 1x2x010 --kernel 3 --ceil-mode --count-include-pad false "
            "--divisor 4 --pad-mode same_lower",
            {"op": "avg_pool", "input": [1, 2, 10], "kernel": 3, "ceil_mode": True}
            | {"count_include_pad": False, "divisor": 4, "pad_mode": "same_lower"},
        ),
        (
            "--op adaptive_max_pool --input 1x2x5x6x7 --output-size 2 --indices",
            {"op": "adaptive_max_pool", "input": [1, 2, 5, 6, 7], "output_size": 2, "indices": 1},
        ),
    ],
)
def test_flags_make_the_same_problem_as_keys(profiler, flags, problem):
    expected = profiler.row("show", problem | {"name": "12"})
    assert profiler.row("show", *flags.split(), "--name", "12") == expected


def test_overrides_apply_to_every_problem_and_the_output_follows(profiler, conv):
    operands = {"bias": {"dtype": "f32"}, "output": {"layout": "channels_first"}}
    given = conv | {"output": [1, 16, 6, 6], "activation": "relu", "operands": operands}
    flags = "--batch 5 --dtype BFloat16 --layout NHWC --direction bwd_data"
    row = profiler.row("show", given, *flags.split())
    assert row["output"] == [5, 16, 6, 6]
    assert (row["dtype"], row["layout"], row["direction"]) == ("bf16", "channels_last", "bwd_data")
    assert (row["activation"], row["operands"]) == ("none", {"bias": {"dtype": "f32"}})


def test_the_db_must_not_be_the_problem_file(profiler, conv):
    file = profiler.write("layers.jsonl", [conv])
    assert "must not be a file of problems" in profiler.refusal("tune", file, "--db", f"./{file}")


def test_output_that_cannot_be_written_is_a_failure(profiler):
    with open("/dev/full", "w") as full:
        result = profiler.run("show", "resnet50", stdout=full, status=1)
    assert "No space left on device" in result.stderr


def test_a_packaged_profiler_says_that_it_has_no_peer(profiler, build, conv):
    profiler.program = build / "profiler/standalone/convops-profiler"
    assert "built without onednn" in profiler.refusal("bench", conv, "--against", "onednn")
