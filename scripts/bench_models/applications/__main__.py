"""python -m bench_models.applications FOLDER NAME..."""

import importlib
import sys
import warnings
from pathlib import Path

import numpy as np

from bench_models.applications import APPLICATIONS


def main(folder: Path, names: list[str]) -> None:
    warnings.simplefilter("ignore")
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        print(f"making {name}", file=sys.stderr)
        module = importlib.import_module(f"{__package__}.{APPLICATIONS[name].weights}")
        feed = getattr(module, name)(folder / f"{name}.onnx")
        partial = folder / f"{name}.partial.npz"
        np.savez(partial, **feed)
        partial.rename(folder / f"{name}.npz")  # last, since it says that the model is whole


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
