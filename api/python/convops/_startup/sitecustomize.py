"""Python runs this as it starts under `python -m convops run`, to await onnxruntime's import.

Until then it must import neither convops nor NumPy.
"""

import importlib.util
import os
import sys
import warnings
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any


def _enable() -> None:
    math: Any = os.environ.get("CONVOPS_RUN_MATH", "strict")
    dtype: Any = os.environ.get("CONVOPS_RUN_DTYPE", "f32")
    try:
        import convops.onnxruntime

        convops.onnxruntime.enable(math, dtype)
    except Exception as error:  # the program may have started a Python that lacks convops
        warnings.warn(f"ONNX Runtime runs without convops: {error}", stacklevel=1)


class _OnnxRuntimeFinder:
    """Finds the package as the other finders would, and enables convops once it has loaded."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != "onnxruntime":
            return None
        others = (finder for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is None or spec.loader is None:
            return spec
        loader: Any = spec.loader
        load = loader.exec_module

        def load_and_enable(module: ModuleType) -> None:
            load(module)
            if module.__name__ == name:  # a loader may serve other modules too
                _enable()

        loader.exec_module = load_and_enable
        return spec


def _run_hidden_sitecustomize() -> None:
    """The system or the user may have one too."""
    here = os.path.dirname(__file__)
    sys.path[:] = [folder for folder in sys.path if folder != here]
    spec = PathFinder.find_spec(__name__)
    if spec and spec.loader:
        sys.modules[__name__] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[__name__])


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, _OnnxRuntimeFinder())
    _run_hidden_sitecustomize()
