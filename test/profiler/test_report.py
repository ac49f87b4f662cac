"""The HTML page of --report."""

import re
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
