"""The HTML page of --report."""

import itertools
import re
import resource
import signal
from html.parser import HTMLParser

import pytest


class Page(HTMLParser):
    """The tags, and the table rows under each heading."""

    def __init__(self, path):
        super().__init__()
        self.tags = []
        self.sections = {}
        self.text = path.read_text()
        self.feed(self.text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        assert not {name for name, _ in attributes} & {"src", "href", "onload"}
        if tag == "tr":
            self.rows.append([])
        elif tag == "td":
            self.rows[-1].append("")

    def handle_data(self, data):
        if data.strip() and self.tags[-1] == "h2":
            self.rows = self.sections[data] = []
        elif self.tags and self.tags[-1] == "td":
            self.rows[-1][-1] += data.strip()

    def table(self, start):
        (rows,) = (rows for title, rows in self.sections.items() if title.startswith(start))
        return rows[1:]


def test_the_page_shows_the_times_that_were_printed(profiler, conv, pools):
    rows = profiler.rows("tune", conv | {"count": 3}, *pools(1), "--report", "out.html")
    page = Page(profiler.folder / "out.html")
    total = sum(row["count"] * row["ms"] for row in rows)
    for cells, row in zip(page.table("Time per layer"), rows, strict=True):
        assert cells[:3] == [row["name"], row["shape"], str(row["count"])]
        assert float(cells[3]) == pytest.approx(row["ms"], rel=0.006)
        assert float(cells[4][:-1]) == pytest.approx(
            100 * row["count"] * row["ms"] / total, abs=0.06
        )
    assert page.tags.count("circle") == 1  # pooling has no place on a roofline
    assert len(page.table("Gain from tuning")) == 2
    assert not re.search(r"\b(nan|inf)\b|url\(|@import|//", page.text)


def test_the_gain_is_over_the_cost_models_choice(profiler, conv):
    untuned = profiler.row("bench", conv, "--report", "out.html")["instance"]
    assert Page(profiler.folder / "out.html").table("Gain from tuning") == []

    profiler.run("tune", conv, "--instance", "generic")
    before = profiler.db.read_bytes()
    profiler.run("bench", conv, "--report", "out.html")
    ((*_, ms, untuned_ms, ratio, _, kernel),) = Page(profiler.folder / "out.html").table("Gain")
    assert untuned.endswith("." + kernel)
    assert float(ratio[:-1]) == pytest.approx(float(untuned_ms) / float(ms), rel=0.02, abs=0.006)
    assert profiler.db.read_bytes() == before


@pytest.mark.usefixtures("onednn")
def test_the_page_shows_the_ratio_to_the_peer(profiler, conv):
    row = profiler.row("bench", conv, "--against", "onednn", "--report", "out.html")
    (cells,) = Page(profiler.folder / "out.html").table("Against oneDNN")
    assert (cells[4][:-1], cells[6]) == (f"{row['ratio']:.2f}", row["peer"])


def test_the_page_shows_dtype_layout_and_math(profiler, conv):
    profiler.run("bench", conv, "--layout", "nhwc", "--math", "fast", "--report", "out.html")
    assert "<p>f32, channels_last, fast math</p>" in Page(profiler.folder / "out.html").text
    profiler.run("bench", conv, "--dtype", "f16,bf16", "--report", "out.html")
    settings = re.findall("<small>(.*?)</small>", Page(profiler.folder / "out.html").text)
    assert settings == ["f16, channels_first, strict math", "bf16, channels_first, strict math"]


def test_no_label_of_the_roofline_meets_another_or_a_roof(profiler, conv):
    layers = (conv | {"name": f"LAYER_{i}", "out_channels": 2**i} for i in range(9))
    profiler.run("bench", *layers, "--rounds", "1", "--report", "out.html")
    text = Page(profiler.folder / "out.html").text
    labels = re.findall(r'<text x="([\d.]+)" y="([\d.]+)"[^>]*"label">', text)
    assert labels
    half_width, ascent, descent = 7 * 7.2 / 2, 10, 3  # pixels of a 12-pixel monospaced font
    boxes = [(float(x), float(y)) for x, y in labels]
    for (x, y), (other_x, other_y) in itertools.combinations(boxes, 2):
        assert abs(x - other_x) >= 2 * half_width or abs(y - other_y) >= ascent + descent
    left, bottom, knee, top = map(
        float, re.search(r'"roof" d="M(\S+) (\S+)L(\S+) (\S+)H', text).groups()
    )

    def roof(x):
        return max(top, bottom + (top - bottom) * (x - left) / (knee - left))

    for x, y in boxes:
        assert y - ascent > roof(x - half_width) or y + descent < roof(x + half_width)


def test_a_failed_write_leaves_the_old_page_whole(profiler, conv):
    def set_quota():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)

    old = profiler.folder / profiler.write("old.html", "the old page")
    old.chmod(0o640)
    (profiler.folder / "link").symlink_to("old.html")
    result = profiler.run("bench", conv, "--report", "link", preexec_fn=set_quota, status=1)
    assert "cannot write link: File too large" in result.stderr
    assert old.read_text() == "the old page"
    assert {file.name for file in profiler.folder.iterdir()} == {"old.html", "link"}

    profiler.run("bench", conv, "--report", "link")
    assert Page(old).table("Time per layer")
    assert old.stat().st_mode & 0o777 == 0o640


def test_names_stay_text(profiler, conv):
    name = "</title></svg><script>alert(1)</script>\" onload='x' &amp; {}"
    profiler.run("tune", conv | {"name": name}, "--report", "out.html")
    page = Page(profiler.folder / "out.html")
    assert "script" not in page.tags
    assert page.table("Time per layer")[0][0] == name


def test_a_page_with_no_weight_or_no_layer_has_no_nan(profiler, conv):
    for flags in ([], ["--batch", "0"], ["--shard", "2/2"]):
        profiler.run("bench", conv | {"count": 0}, *flags, "--report", "out.html")
        assert not re.search(r"\b(nan|inf)\b", Page(profiler.folder / "out.html").text)


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("absent/out.html", "cannot be written: No such file"),
        (".", "not a folder"),
        ("db.jsonl", "would overwrite the tuning db"),
        ("./layers.jsonl", "would overwrite the problems"),
    ],
)
def test_a_bad_path_is_refused_before_any_work(profiler, conv, path, cause):
    file = profiler.write("layers.jsonl", [conv])
    assert cause in profiler.refusal("tune", file, "--report", path)
