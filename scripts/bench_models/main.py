"""Races whole models on convops against the runtimes that could be installed instead.

The routes take turns in one process, after their outputs have been compared. Prints a Markdown
table of each route's best turn, and of the fastest peer's time over ours. A route that reads live
weights is set against the peers that do, and one that packs them ahead against the others.
Needs the package convops, `scripts/install-deps torch onnxruntime openvino hub chart`, and an idle
machine. Plans use the tuning db, so set CONVOPS_DB=/dev/null for untuned times.
"""

import argparse
import itertools
import os
from pathlib import Path

from bench_models import quantization, report
from bench_models.race import race
from bench_models.routes import ROUTES, Setup
from bench_models.workload import Workload

ROOT = Path(__file__).resolve().parents[2]
MODELS = ["resnet50", "mobilenet_v2", "mobilenet_v3_large", "convnext_tiny", "vgg16"]
TRAINING_ROUTES = ["pytorch", "inductor", "compile", "convert"]
DEFAULT_ROUTES = {
    "inference": ["onnxruntime", "openvino", "inductor", "plugin", "freeze", "compile"],
    "training": ["pytorch", "compile", "convert"],
}


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("task", nargs="?", choices=DEFAULT_ROUTES, default="inference")
    add("--model", nargs="+", default=MODELS, help="torchvision's classifiers, unet or piper")
    add("--route", nargs="+", choices=ROUTES)
    add(
        "--dtype",
        nargs="+",
        choices=["f32", "bf16", *quantization.SETTINGS],
        default=["f32"],
        help="u8 is a QDQ model with weights per channel, and s8 the quantizer's defaults",
    )
    add("--math", choices=["strict", "winograd", "tf32", "fast"], default="strict")
    add(
        "--layout",
        nargs="+",
        choices=["channels_first", "channels_last"],
        default=["channels_first"],
        help="of the tensors of PyTorch's routes",
    )
    add("--batch", type=int, default=1)
    add("--threads", type=int, default=len(os.sched_getaffinity(0)))
    add("--turns", type=int, default=7)
    add("--cache", type=Path, default=ROOT / "build/bench-models", help="for the exported models")
    add("--chart", type=Path, help="an .svg or .png file to draw")
    given = parser.parse_args()

    wanted = given.route or DEFAULT_ROUTES[given.task]
    if quantization.SETTINGS.keys() & given.dtype:
        if given.task == "training" or any(ROUTES[name].is_pytorch for name in given.route or ()):
            parser.error("only the routes onnxruntime, openvino and plugin run u8 and s8")
        wanted = [name for name in wanted if not ROUTES[name].is_pytorch]
    given.route = [name for name in ROUTES if name in wanted]  # the peers come first
    if not ROUTES[given.route[0]].is_peer:
        parser.error("one of the routes must be a peer: onnxruntime, openvino, pytorch or inductor")
    if given.task == "training" and not set(given.route) <= set(TRAINING_ROUTES):
        parser.error(f"only the routes {', '.join(TRAINING_ROUTES)} can train")
    if "piper" in given.model and ROUTES[given.route[0]].is_pytorch:
        parser.error("piper is an ONNX model, so its peer must be onnxruntime or openvino")
    return given


def main() -> None:
    given = _arguments()
    caption = (
        f"{given.task.capitalize()} in {' and '.join(given.dtype)}, {given.math} math, "
        f"batch {given.batch}, threads {given.threads}."
    )
    print(caption, end="\n\n")
    report.print_heading(given.route)
    results = []
    for name in given.model:
        workload = Workload(name, given.batch, given.cache)
        for dtype, layout in itertools.product(given.dtype, given.layout):
            label = name
            label += f", {dtype}" if len(given.dtype) > 1 else ""
            label += f", {layout}" if len(given.layout) > 1 else ""
            setup = Setup(dtype, given.math, given.threads, layout, given.task == "training")
            results.append(race(label, workload, given.route, setup, given.turns))
            report.print_result(results[-1], given.route)
    report.print_means(results, given.route)
    if given.chart:
        report.draw_chart(results, given.route, caption, given.chart)
