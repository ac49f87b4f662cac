"""convops as an execution provider of ONNX Runtime.

options = onnxruntime.SessionOptions()
convops.onnxruntime.add_to(options)
session = onnxruntime.InferenceSession("model.onnx", options)
"""

import os
import threading
from typing import TYPE_CHECKING, Any, Literal, get_args

from convops._errors import InvalidError, UnsupportedError
from convops._library import LIBRARY_FOLDER
from convops._plan import Math

if TYPE_CHECKING:
    import onnxruntime

__all__ = ["PROVIDER", "add_to", "library_path"]

PROVIDER = "ConvopsExecutionProvider"
ComputeDType = Literal["f32", "bf16"]

_registering = threading.Lock()


def library_path() -> str:
    """The plugin's file, to register with ONNX Runtime from any language."""
    path = LIBRARY_FOLDER / "libconvops_onnxruntime.so"
    if not path.exists():
        raise UnsupportedError(
            f"there is no {path}: this build of convops did not find ONNX Runtime's headers"
        )
    return str(path)


def _devices() -> list[Any]:
    """The provider's devices. The first call registers the plugin."""
    import onnxruntime

    if not hasattr(onnxruntime, "register_execution_provider_library"):
        raise UnsupportedError(
            f"convops needs ONNX Runtime 1.24 or later, but this is {onnxruntime.__version__}"
        )
    with _registering:
        if all(device.ep_name != PROVIDER for device in onnxruntime.get_ep_devices()):
            onnxruntime.register_execution_provider_library(PROVIDER, library_path())
    return [device for device in onnxruntime.get_ep_devices() if device.ep_name == PROVIDER]


def add_to(
    options: "onnxruntime.SessionOptions",
    math: Math = "strict",
    dtype: ComputeDType = "f32",
    *,
    graph_folder: str | os.PathLike[str] | None = None,
) -> None:
    """Lets the sessions that are made with `options` run their convolutional parts on convops.

    `math` says what exactness may be traded for speed. `dtype` is the type that those parts compute
    in; their inputs and outputs keep the model's. Into `graph_folder` a session writes each part as
    a graph file for convops-profiler.
    """
    # The plugin checks these too, but a session answers its error by running without it.
    for name, value, kind in (("math", math, Math), ("dtype", dtype, ComputeDType)):
        if value not in get_args(kind):
            raise InvalidError(f"{name} must be one of {', '.join(get_args(kind))}, not {value!r}")
    settings = {"math": math, "dtype": dtype, "threads": str(max(options.intra_op_num_threads, 0))}
    if graph_folder is not None:
        settings["graph_folder"] = os.fspath(graph_folder)
    options.add_provider_for_devices(_devices(), settings)
