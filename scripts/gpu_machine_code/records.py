"""The counts as they were recorded, which must not grow under the same compiler."""

import re
from dataclasses import astuple, fields
from pathlib import Path

from .counts import Counts
from .disassembly import output

COLUMNS = [field.name for field in fields(Counts)]
LABEL_WIDTH = 48
# Any change to the source moves a count a little, since the compiler then schedules anew.
SLACK_SHARE = 0.05
SLACK_INSTRUCTIONS = 4


def compiler_of(build: Path, backend: str) -> str:
    variable = "CMAKE_CUDA_COMPILER" if backend == "cuda" else "CONVOPS_HIP_COMPILER"
    program = re.findall(rf"^{variable}:\w+=(.*)$", (build / "CMakeCache.txt").read_text(), re.M)
    version = re.findall(r"(?:V|clang version )(\d+\.\d+\.\d+)", output(program[0], "--version"))
    return f"{'nvcc' if backend == 'cuda' else 'clang'} {version[0]}"


def format_table(table: dict[str, Counts]) -> list[str]:
    rows = [("kernel", COLUMNS), *((key, astuple(table[key])) for key in sorted(table))]
    return [f"{key:<{LABEL_WIDTH}}" + "".join(f"{x:>10}" for x in row) for key, row in rows]


def record_path(backend: str) -> Path:
    return Path(__file__).with_name(f"{backend}_counts.txt")


def record(table: dict[str, Counts], backend: str, compiler: str) -> None:
    record_path(backend).write_text("\n".join([compiler, *format_table(table), ""]))


def growth(table: dict[str, Counts], backend: str, compiler: str) -> list[str]:
    recorded_with, _, *lines = record_path(backend).read_text().splitlines()
    if compiler != recorded_with:
        print(f"skipped: the counts were recorded with {recorded_with}, and this is {compiler}")
        return []
    recorded = {line[:LABEL_WIDTH].rstrip(): line[LABEL_WIDTH:].split() for line in lines}
    faults = [f"{key}: no counts are recorded; see --record" for key in table.keys() - recorded]
    architectures = {key.split()[0] for key in table}
    faults += [
        f"{key}: counts are recorded, but the build has no such kernel"
        for key in recorded.keys() - table
        if key.split()[0] in architectures
    ]
    for key in sorted(table.keys() & recorded):
        for column, now, text in zip(COLUMNS, astuple(table[key]), recorded[key], strict=True):
            then = float(text)
            most = then * (1 + SLACK_SHARE) + SLACK_INSTRUCTIONS
            if now < then if column == "blocks" else now > most:
                faults.append(f"{key}: {column} went from {text} to {now}")
    return faults
