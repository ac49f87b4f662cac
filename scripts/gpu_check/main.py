"""The command line, and the time that each stage gets."""

import argparse
import os
import signal
import sys
import time
from pathlib import Path

from . import building
from .machine import SetupError, find_gpu, nvidia_wheels
from .runner import Runner
from .stages import Stages
from .summary import summarise

# In seconds: the limit of each stage, and of one check in it. All together get TOTAL_SECONDS.
LIMITS = {
    "build": (470, 470),
    "primitives": (120, 90),
    "verify": (240, 150),
    "sanitize": (180, 120),
    "tune": (240, 120),
    "bench": (470, 90),
}
TOTAL_SECONDS = 1190
# Those with a speed target come first, in case time runs out.
SUITES = "resnet50,mobilenet_v2,convnext_tiny,resnext50,pooling,vgg16,r3d_18,dcgan,wav2vec2"

EPILOG = """stages, all by default:
  build       the library, the profiler and the tests, for this GPU alone
  primitives  each primitive against the emulator's model of it
  verify      every instance against the reference
  sanitize    each family under compute-sanitizer
  tune        the suites at the largest batch, into a db that bench then uses
  bench       the suites, against cuDNN where there is one

exit status: 0 all passed or skipped, 1 a check failed, 2 could not start, 3 time ran out"""


def positive(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise ValueError(text)
    return float(text)


def batch_list(text: str) -> list[int]:
    return [int(positive(word)) for word in text.split(",")]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/gpu-check",
        description="Builds for the GPU that is present, tests on it, and races cuDNN.",
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("stages", nargs="*", metavar="STAGE")
    add("--prepare", type=Path, metavar="DIR", help="only gather the dependencies into DIR")
    add("--deps", type=Path, metavar="DIR", help="work offline, from what --prepare gathered")
    add("--gpu", help="sm90, gfx942, ... or emulated; default: the one that is present")
    add("--build", type=Path, metavar="DIR", help="default: build/gpu-check-GPU")
    add("--out", type=Path, metavar="DIR", help="for the results; default: beside --build")
    add("--only", default="*", metavar="GLOB", help="only the checks whose names match")
    add("--suites", default=SUITES, metavar="A,B", help="suites or files; default: all the suites")
    add("--batches", default=[1, 64], type=batch_list, metavar="N,M", help="default: 1,64")
    add("--dtype", default="f16", help="of the suites; default: f16")
    add("--layout", default="channels_last", help="of the suites; default: channels_last")
    add("--time-scale", default=1, type=positive, metavar="X", help="multiplies every time limit")
    arguments = parser.parse_intermixed_args()
    for stage in arguments.stages:
        if stage not in LIMITS:
            parser.error(f"unknown stage '{stage}': the stages are {', '.join(LIMITS)}")
    return arguments


def open_runner(folder: Path) -> Runner:
    folder.mkdir(parents=True, exist_ok=True)
    environment = dict(os.environ)
    # cuDNN loads its engines, cuBLAS and NVRTC by name.
    libraries = [environment.get("LD_LIBRARY_PATH", "")]
    libraries += [str(wheel / "lib") for wheel in nvidia_wheels()]
    environment["LD_LIBRARY_PATH"] = ":".join(filter(None, libraries))
    return Runner(folder, environment)


def prepare(arguments: argparse.Namespace) -> int:
    build = (arguments.build or building.ROOT / "build/gpu-check-emulated").resolve()
    runner = open_runner(arguments.out or build.with_name(f"{build.name}-results"))
    runner.begin("prepare", TOTAL_SECONDS, TOTAL_SECONDS, "*")
    if not building.prepare(runner, build, arguments.prepare.resolve()):
        raise SetupError(f"the emulator's build failed; see {runner.folder / 'log.txt'}")
    print(f"Copy {arguments.prepare} beside the sources, and pass it as --deps.")
    return 0


def check(arguments: argparse.Namespace) -> int:
    gpu = find_gpu(arguments.gpu)
    deps = arguments.deps.resolve() if arguments.deps else None
    if deps:
        building.check_deps(deps)
    build = (arguments.build or building.ROOT / f"build/gpu-check-{gpu.build.lower()}").resolve()
    runner = open_runner(arguments.out or build.with_name(f"{build.name}-results"))
    stages = Stages(
        runner,
        gpu,
        build,
        deps,
        arguments.suites.split(","),
        arguments.batches,
        arguments.dtype,
        arguments.layout,
    )

    scale = arguments.time_scale
    deadline = time.monotonic() + scale * TOTAL_SECONDS
    try:
        for name, (limit, patience) in LIMITS.items():
            if arguments.stages and name not in arguments.stages:
                continue
            runner.begin(
                name,
                min(scale * limit, deadline - time.monotonic()),
                scale * patience,
                arguments.only,
            )
            stages.by_name(name)()
    finally:
        summary = summarise(runner.folder)
        (runner.folder / "summary.txt").write_text(summary)
        print(f"\n{summary}The results are in {runner.folder}")
    outcomes = {result.outcome for result in runner.results}
    if outcomes & {"failed", "crashed", "hung"}:
        return 1
    return 3 if "unfinished" in outcomes else 0


def main() -> int:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the checks are stopped too
    try:
        return prepare(arguments) if arguments.prepare else check(arguments)
    except (SetupError, OSError) as error:
        print(f"gpu-check: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
