"""python -m convops shapes model.onnx"""

import argparse
import re
import sys
import warnings

import convops
from convops._problem_file import write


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


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m convops")
    parser.add_argument("--version", action="version", version=convops.__version__)
    summary = "write the layers of an ONNX model as a problem file for convops-profiler"
    commands = parser.add_subparsers(dest="command", required=True)
    shapes = commands.add_parser("shapes", help=summary, description=summary)
    shapes.add_argument(
        "model", help="an .onnx file; its external weights are needed only for a run"
    )
    shapes.add_argument("-o", "--output", metavar="FILE", help="the default is standard output")
    shapes.add_argument("--batch", type=_batch, help="for a first dimension that is open (1)")
    shapes.add_argument(
        "--input",
        type=_named_shape,
        action="append",
        default=[],
        metavar="NAME=SHAPE",
        help="the shape of an input, such as image=1x3x224x224; repeat it for others",
    )
    shapes.add_argument(
        "--value",
        type=_named_values,
        action="append",
        default=[],
        metavar="NAME=NUMBERS",
        help="what an input holds, where shapes depend on data: one number, or one for each "
        "element, such as scales=0,1,0.8 (ones)",
    )
    return parser


def main() -> int:
    arguments = _parser().parse_args()

    def say(kind: str, message: object) -> None:
        print(f"{arguments.model}: {kind}: {message}", file=sys.stderr)

    try:
        from convops.onnx import problems
    except ModuleNotFoundError as error:
        say("error", f"reading it needs the package onnx: pip install onnx ({error})")
        return 2
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say("warning", message)
            layers = problems(
                arguments.model,
                batch=arguments.batch,
                inputs=dict(arguments.input),
                values=dict(arguments.value),
            )
        if not layers:
            raise convops.InvalidError("the model has no convolution or pooling that convops runs")
        write(layers, arguments.output or sys.stdout)
    except (convops.Error, OSError) as error:
        say("error", error)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
