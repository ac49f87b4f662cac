"""Problem files as people save them."""

import json

import pytest

PROBLEMS = [
    {"name": "stem", "input": [1, 3, 32, 30], "out_channels": 8, "kernel": [3, 5], "bias": True}
    | {"op": "conv", "alpha": 0.5, "count": 2},
    {"name": "größe 🙂", "op": "max_pool", "input": [1, 8, 16], "kernel": 2, "dtype": "f16"},
]
FIRST, SECOND = (json.dumps(problem, ensure_ascii=False) for problem in PROBLEMS)
JSON = f"{FIRST}\n{SECOND}\n"
CSV = """\
name,op,input,out_channels,kernel,bias,alpha,dtype,count
stem,conv,1x3x32x30,8,3x5,true,0.5,,2
größe 🙂,max_pool,1x8x16,,2,,,f16,
"""
HEADER, ROW_1, ROW_2 = CSV.splitlines()

SAVED = {
    "clean": lambda text: text,
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no final newline": lambda text: text.rstrip(),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \t\n\n"),
    "comments": lambda text: "# MIOpenDriver conv -n 1\n" + text.replace("\n", "\n  // a, b\n"),
    "code fence": lambda text: f"```text\n{text}```\n",
    "utf-16le": lambda text: ("\ufeff" + text).encode("utf-16-le"),
    "utf-16be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "letter case": lambda text: text.replace("kernel", "Kernel").replace("max_pool", "MAX_POOL"),
}


@pytest.fixture
def expected(profiler):
    rows = profiler.rows("show", *PROBLEMS)
    assert [row["output"] for row in rows] == [[1, 8, 30, 26], [1, 8, 8]]
    return rows


@pytest.mark.parametrize("text", [JSON, CSV], ids=["json", "csv"])
@pytest.mark.parametrize("way", SAVED)
def test_any_way_of_saving(profiler, expected, text, way):
    assert profiler.read(SAVED[way](text)) == expected


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(PROBLEMS),
        json.dumps(PROBLEMS, indent=2),
        json.dumps(PROBLEMS, indent=0),
        f"[\n{FIRST},  # the stem\n{SECOND},\n]",
        f"{FIRST};\n{SECOND[:-1]}, }};",
        f"\ufeff{FIRST}\n\ufeff{SECOND}",
        JSON.replace("8,", "8.0,"),
        JSON.replace('"op"', '"why": "MIOpenDriver conv # }", "op"'),
        json.dumps([p | {"why": "MIOpenDriver conv"} for p in PROBLEMS], indent=1),
        CSV.replace(",", ";").replace("0.5", "0,5"),
        CSV.replace(",", "\t"),
        CSV.replace(",", " , "),
        "sep=;\n" + CSV.replace(",", ";"),
        "Our layers,,,\n,,,\n" + CSV + ",,,,,,,,\n",
        CSV.replace("out_channels", "Out Channels").replace("true", "TRUE"),
        CSV.replace("1x3x32x30", '"[1, 3, 32, 30]"').replace("3x5", '"(3, 5)"'),
        CSV.replace("1x3x32x30", "1 3 32 30").replace(",8,", ",8.0,").replace(",2,,", ",2.0,,"),
        f",{HEADER}\n0,{ROW_1}\n1,{ROW_2}\n",
        f"{HEADER}\n{ROW_1}\n\ufeff{HEADER}\n{ROW_2[:-1]}\n",
        "\n".join(",".join(f'"{c}"' for c in line.split(",")) for line in CSV.splitlines()),
    ],
)
def test_any_way_of_writing(profiler, expected, text):
    assert profiler.read(text) == expected


def test_a_null_counts_as_left_out(profiler):
    """A table that is saved as JSON has one in each empty cell."""
    assert profiler.read(JSON.replace("0.5", "null")) == profiler.read(JSON.replace("0.5", "1"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            JSON.replace('"dtype"', '"dtyp"'),
            ':2: unknown key "dtyp" in the problem; did you mean "d',
        ),
        ("\r\n# c\r\n" + JSON.replace("f16", "f8"), ':4: dtype ("f8") must be one of'),
        (JSON.replace('"count": 2', '"count": 2, "Count": 3'), ':1: key "count" is given twice'),
        (JSON.replace('"count": 2', '"count": -2'), ':1: count ("-2")'),
        (JSON.replace('"count": 2', '"output": [1, 8, 9, 9]'), ":1: output ([1,8,9,9]) must equal"),
        (JSON.replace("0.5", "1e39"), ":1: alpha (1e+39) must be a finite f32"),
        (JSON.replace("0.5", '"inf"'), ":1: alpha (inf) must be a finite f32"),
        (JSON.replace("0.5", "1e999"), ":1: a number is too large"),
        (JSON.replace("0.5", '1, "activation": {"kind": "relu", "max": 6}'), "max does not apply"),
        (JSON.replace('"kernel": 2', '"kernel": 2.5'), ":2: kernel (2.5) must be a whole number"),
        ('{\n"input": [1, 1, 4],\n\n"kernel" 3\n}', ":4: not valid JSON"),
        (f"{FIRST[:-1]}\n{SECOND}", ":1: the object that starts here is not closed"),
        (f"{FIRST[:12]}\n{SECOND}", ":1: a string is not closed"),
        (f"[{FIRST}", ":1: the array that starts here is not closed"),
        (f"{FIRST}\nstray words", ':2: expected a JSON object, but found "stray words"'),
        (CSV.replace("3x5", "3by5"), ':2: kernel ("3by5") must be whole numbers'),
        (CSV.replace("3x5", "3,5"), ':2: cell 10 ("2") has no column in the header'),
        (
            CSV.replace("dtype", "type"),
            ':3: unknown key "type" in the problem; did you mean "dtype"',
        ),
        (CSV.replace("alpha", "bias"), ':2: column "bias" is given twice'),
        (CSV.replace("stem", '"stem'), ":2: a quoted cell is not closed"),
        (CSV.replace(",8,", ",8 ch,"), ':2: out_channels ("8 ch") must be a whole number'),
        (CSV.replace("3x5", "(3)"), ':2: kernel ("(3)") must be whole numbers'),
        ("input;kernel;out_channels\n1x1x4;3;1.000", '("1.000") could be 1 or 1000'),
        ("input;kernel\n1x1x44,100;3", ':2: input ("1x1x44,100") is ambiguous'),
        ("input,kernel\n1x1x16.000,3", "could be the one number 16000"),
        ("input,kernel\n1x1x44 100,3", "could be the one number 44100"),
        ('input,kernel\n"[1, 1, 44,100]",3', "could be the one number 44100"),
        ('input,kernel\n"1,1,22,050",3', "could be the one number 22050"),
        ("input;kernel;pad\n1x1x4x4;3;1,0", ':2: pad ("1,0") could be one number or two'),
        (CSV.encode("cp1252", "ignore"), ':3: name ("gr??e") must be UTF-8'),
        (JSON.encode("utf-16")[:-1], ": the UTF-16 is broken"),
        (b"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR", ": this is not UTF-8 text"),
        (b"\x08\x07\x12\x00pytorch", ": it is damaged, or is not an ONNX model"),
        ("# notes\nDear reader", ': line 2 ("Dear reader") is not JSON'),
        ("", " holds no problem"),
        ("[]", " holds no problem"),
        (HEADER, " holds no problem"),
    ],
)
def test_an_error_names_file_line_and_key(profiler, text, message):
    refusal = profiler.refusal("show", profiler.write("layers", text))
    assert refusal.startswith("convops-profiler: layers")
    assert message in refusal


@pytest.mark.parametrize("bad", [FIRST[:-1], FIRST[:12], FIRST[:35], "stray", '{"op": 1}', "{]}"])
def test_keep_going_finds_the_next_object(profiler, expected, bad):
    file = profiler.write("layers", f"{FIRST}\n{bad}\n{SECOND}\n")
    assert profiler.rows("show", file, "--keep-going", status=2) == expected


@pytest.mark.parametrize("text", ["1,3,224,224", "1 3 224 224", "1.0 3.0 224.0 224.0"])
def test_one_separator_throughout_is_no_thousands_mark(profiler, text):
    row = profiler.row("show", "--input", text, "--out-channels", "1", "--kernel", "1")
    assert row["input"] == [1, 3, 224, 224]


def test_keep_going_finds_the_next_row(profiler, expected):
    file = profiler.write("layers", f"{HEADER}\n{ROW_1}\nbad,conv,1x\n{ROW_2}\n")
    assert profiler.rows("show", file, "--keep-going", status=2) == expected
    assert "no problem is left" in profiler.refusal("show", {"op": 1}, "--keep-going")


@pytest.mark.parametrize(
    ("activation", "read"),
    [
        ('{"kind": "leaky_relu", "slope": "-inf"}', {"kind": "leaky_relu", "slope": "-inf"}),
        ('{"kind": "elu", "slope": NaN}', {"kind": "elu", "slope": "nan"}),
        ('{"kind": "clamp", "min": -Infinity, "max": 1}', {"kind": "clamp", "max": 1}),
        ('{"kind": "clamp", "min": "inf"}', {"kind": "clamp", "min": "inf"}),
    ],
)
def test_infinity_and_nan_are_read_and_written(profiler, activation, read):
    text = f'{{"input": [1, 2, 4], "out_channels": 2, "kernel": 1, "activation": {activation}}}'
    assert profiler.read(text)[0]["activation"] == read
