"""The results as a Markdown table and as a chart."""

import statistics
from collections.abc import Sequence
from pathlib import Path

from bench_models.race import Result
from bench_models.routes import ROUTES

PEER_COLOURS = ("#b5b5b5", "#7d7d7d", "#d9d9d9", "#555555")
OUR_COLOURS = ("#2f6f9f", "#6fb1d9", "#a9cfe6", "#1d4766")


def _print_row(cells: Sequence[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def _ours(routes: Sequence[str]) -> list[str]:
    return [name for name in routes if not ROUTES[name].is_peer]


def print_heading(routes: Sequence[str]) -> None:
    titles = [f"{ROUTES[name].title}, ms" for name in routes]
    titles += [f"speed-up, {name}" for name in _ours(routes)]
    _print_row(["model", *titles])
    _print_row(["---"] * (len(titles) + 1))


def print_result(result: Result, routes: Sequence[str]) -> None:
    ran = result.turn_ms
    times = [f"{result.best_ms(name):.2f}" if name in ran else "" for name in routes]
    gains = [f"{result.speedup(name):.2f}" if name in ran else "" for name in _ours(routes)]
    _print_row([result.label, *times, *gains])


def print_means(results: Sequence[Result], routes: Sequence[str]) -> None:
    means = []
    for name in _ours(routes):
        gains = [r.speedup(name) for r in results if name in r.turn_ms]
        means.append(f"**{statistics.geometric_mean(gains):.2f}**" if gains else "")
    _print_row(["geometric mean", *[""] * len(routes), *means])


def draw_chart(results: Sequence[Result], routes: Sequence[str], caption: str, path: Path) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "convops"})
    peer_colours, our_colours = iter(PEER_COLOURS), iter(OUR_COLOURS)
    colours = {name: next(peer_colours if ROUTES[name].is_peer else our_colours) for name in routes}
    size_inches = (2 + 2 * len(results), 1 + 0.4 * len(routes))
    figure, panels = plt.subplots(
        1, len(results), figsize=size_inches, sharey=True, squeeze=False, layout="constrained"
    )
    for panel, result in zip(panels[0], results, strict=True):
        ran = list(result.turn_ms)
        times = [result.best_ms(name) for name in ran]
        titles = [ROUTES[name].title for name in ran]
        bars = panel.barh(titles, times, color=[colours[name] for name in ran])
        panel.bar_label(bars, fmt="%.1f", padding=2)
        panel.set(title=result.label, xlim=(0, 1.35 * max(times)), xticks=[])
        panel.spines[["top", "right", "bottom"]].set_visible(False)
    panels[0][0].invert_yaxis()
    figure.supxlabel(f"Time in ms; shorter is better. {caption}", fontsize="medium")
    figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
