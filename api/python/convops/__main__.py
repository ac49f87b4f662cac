"""python -m convops shapes|tune model.onnx"""

import argparse
import re
import sys
import warnings
from typing import get_args

import convops
from convops._plan import Math
from convops._problem_file import write
from convops.onnxruntime import ComputeDType


def _named_shape(text: str) -> tuple[str, list[int]]:
    name, _, shape = text.rpartition("=")
    if not name or not re.fullmatch(r"[1-9][0-9]{0,17}([x,][1-9][0-9]{0,17})*", shape):
        raise argparse.ArgumentTypeError(f"{text!r} must look like image=1x3x224x224")
    return name, [int(size) for size in re.split("[x,]", shape)]


def _named_values(text: str) -> tuple[str, list[float]]:
    name, _, numbers = text.rpartition("=")
    try:
        return name, [float(number) for number in numbers.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} must look like scales=0,1,0.8") from None


def _batch(text: str) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,17}", text):
        raise argparse.ArgumentTypeError(f"{text!r} must be a whole number from 1")
    return int(text)


def _add_input_arguments(command: argparse.ArgumentParser) -> None:
    command.add_argument("--batch", type=_batch, help="for a first dimension that is open (1)")
    command.add_argument(
        "--input",
        type=_named_shape,
        action="append",
        default=[],
        metavar="NAME=SHAPE",
        help="the shape of an input, such as image=1x3x224x224; repeat it for others",
    )
    command.add_argument(
        "--value",
        type=_named_values,
        action="append",
        default=[],
        metavar="NAME=NUMBERS",
        help="what an input holds, where shapes depend on data: one number, or one for each "
        "element, such as scales=0,1,0.8 (ones)",
    )


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m convops")
    parser.add_argument("--version", action="version", version=convops.__version__)
    commands = parser.add_subparsers(dest="command", required=True)

    summary = "write the layers of an ONNX model as a problem file for convops-profiler"
    shapes = commands.add_parser("shapes", help=summary, description=summary)
    shapes.set_defaults(run=_shapes)
    shapes.add_argument(
        "model", help="an .onnx file; its external weights are needed only for a run"
    )
    shapes.add_argument("-o", "--output", metavar="FILE", help="the default is standard output")
    _add_input_arguments(shapes)

    summary = "tune the parts of an ONNX model that the ONNX Runtime plugin runs"
    epilog = "Other flags, such as --threads, go to `convops-profiler tune`."
    tune = commands.add_parser("tune", help=summary, description=summary, epilog=epilog)
    tune.set_defaults(run=_tune)
    tune.add_argument("model", help="an .onnx file")
    for flag, kind in (("--math", Math), ("--dtype", ComputeDType)):
        choices = get_args(kind)
        tune.add_argument(flag, choices=choices, default=choices[0], help="as given to add_to")
    tune.add_argument("--graphs", metavar="FOLDER", help="keep the parts' graph files here")
    _add_input_arguments(tune)
    return parser


def _shapes(arguments: argparse.Namespace) -> int:
    from convops.onnx import problems

    layers = problems(
        arguments.model,
        batch=arguments.batch,
        inputs=dict(arguments.input),
        values=dict(arguments.value),
    )
    if not layers:
        raise convops.InvalidError("the model has no convolution or pooling that convops runs")
    write(layers, arguments.output or sys.stdout)
    return 0


def _tune(arguments: argparse.Namespace) -> int:
    from convops._onnx_tuning import example_feed, tune

    shapes, values = dict(arguments.input), dict(arguments.value)
    feed = example_feed(arguments.model, arguments.batch, shapes, values)
    return tune(
        arguments.model, feed, arguments.math, arguments.dtype, arguments.graphs, arguments.others
    )


def main() -> int:
    parser = _parser()
    arguments, others = parser.parse_known_args()
    arguments.others = others
    if others and arguments.command != "tune":
        parser.error(f"unrecognized arguments: {' '.join(others)}")

    def say(kind: str, message: object) -> None:
        print(f"{arguments.model}: {kind}: {message}", file=sys.stderr)

    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say("warning", message)
            return int(arguments.run(arguments))
    except ModuleNotFoundError as error:
        package = "onnxruntime" if error.name == "onnxruntime" else "onnx"
        say("error", f"reading it needs the package {package}: pip install {package} ({error})")
    except (convops.Error, OSError) as error:
        say("error", error)
    return 2


if __name__ == "__main__":
    sys.exit(main())
