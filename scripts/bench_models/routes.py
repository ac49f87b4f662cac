"""The ways to run a model. Each imports its runtime only when it is used."""

import contextlib
import copy
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from numpy.typing import NDArray

from bench_models.workload import Workload

if TYPE_CHECKING:
    import onnxruntime
    from torch import Tensor, nn

    from convops._binding.plan import Math
    from convops.onnxruntime import ComputeDType

LEARNING_RATE = 1e-4
MOMENTUM = 0.9

# One inference or training step, which returns the model's first output in f32.
Step = Callable[[], NDArray[Any]]


@dataclass(frozen=True)
class Setup:
    dtype: Literal["f32", "bf16", "u8", "s8"]
    math: "Math"
    threads: int
    layout: str  # of the tensors of PyTorch's routes
    is_training: bool

    @property
    def float_dtype(self) -> "ComputeDType":
        """That of the layers which are not quantized."""
        return "bf16" if self.dtype == "bf16" else "f32"


def _session_options(setup: Setup) -> "onnxruntime.SessionOptions":
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = setup.threads
    return options


def _session_step(workload: Workload, setup: Setup, options: "onnxruntime.SessionOptions") -> Step:
    import onnxruntime

    model = workload.onnx_file_in(setup.dtype)
    session = onnxruntime.InferenceSession(model, options, enable_fallback=False)
    return lambda: session.run(None, workload.feed)[0]


def stock_onnxruntime(workload: Workload, setup: Setup) -> Step:
    """It computes in f32 where the others take bf16."""
    return _session_step(workload, setup, _session_options(setup))


def plugin(workload: Workload, setup: Setup) -> Step:
    import convops.onnxruntime

    options = _session_options(setup)
    convops.onnxruntime.add_to(options, math=setup.math, dtype=setup.float_dtype)
    return _session_step(workload, setup, options)


def stock_openvino(workload: Workload, setup: Setup) -> Step:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    config = {
        "INFERENCE_PRECISION_HINT": setup.float_dtype,
        "INFERENCE_NUM_THREADS": setup.threads,
        "PERFORMANCE_HINT": "LATENCY",
    }
    model = openvino.Core().compile_model(workload.onnx_file_in(setup.dtype), "CPU", config)
    request = model.create_infer_request()
    return lambda: request.infer(workload.feed, share_inputs=True, share_outputs=True)[0]


def _torch_step(
    workload: Workload,
    setup: Setup,
    prepare: Callable[["nn.Module"], Callable[["Tensor"], "Tensor"]],
    scope: Callable[[], contextlib.AbstractContextManager[object]] = contextlib.nullcontext,
) -> Step:
    import torch

    torch.set_num_threads(setup.threads)
    dtype = {"f32": torch.float32, "bf16": torch.bfloat16}[setup.dtype]
    layout = torch.channels_last if setup.layout == "channels_last" else torch.contiguous_format
    images = torch.from_numpy(workload.feed["images"]).to(dtype, memory_format=layout)
    network = copy.deepcopy(workload.network).to(dtype, memory_format=layout)  # type: ignore[call-overload]
    for module in network.modules():  # dropout stays off, so that the routes' outputs agree
        if isinstance(module, torch.nn.BatchNorm2d):
            module.train(setup.is_training)
    forward = prepare(network)

    def infer() -> NDArray[Any]:
        with torch.inference_mode(), scope():
            return forward(images).float().numpy()

    if not setup.is_training:
        return infer
    optimizer = torch.optim.SGD(network.parameters(), lr=LEARNING_RATE, momentum=MOMENTUM)

    def train() -> NDArray[Any]:
        optimizer.zero_grad()
        logits = forward(images)
        labels = torch.zeros_like(logits[:, 0], dtype=torch.int64)
        torch.autograd.backward(torch.nn.functional.cross_entropy(logits, labels))
        optimizer.step()
        return logits.detach().float().numpy()

    return train


def stock_pytorch(workload: Workload, setup: Setup) -> Step:
    return _torch_step(workload, setup, lambda network: network)


def converted(workload: Workload, setup: Setup) -> Step:
    import convops.torch

    return _torch_step(workload, setup, convops.torch.convert, convops.torch.constant_weights)


def _compiled_step(workload: Workload, setup: Setup, backend: str, **options: Any) -> Step:
    import torch

    torch.compiler.reset()  # it holds the last model's code; this one's is compiled when first run
    return _torch_step(
        workload, setup, lambda network: torch.compile(network, backend=backend, options=options)
    )


def stock_inductor(workload: Workload, setup: Setup) -> Step:
    return _compiled_step(workload, setup, "inductor")


def compiled(workload: Workload, setup: Setup) -> Step:
    return _compiled_step(workload, setup, "convops", math=setup.math)


def frozen(workload: Workload, setup: Setup) -> Step:
    return _compiled_step(workload, setup, "convops", math=setup.math, freeze=True)


@dataclass(frozen=True)
class Route:
    title: str
    make_step: Callable[[Workload, Setup], Step]
    is_peer: bool = False
    is_pytorch: bool = False
    has_live_weights: bool = False  # it reads them on each step, and so packs nothing ahead


ROUTES = {
    "onnxruntime": Route("ONNX Runtime", stock_onnxruntime, is_peer=True),
    "openvino": Route("OpenVINO", stock_openvino, is_peer=True),
    "pytorch": Route(
        "PyTorch", stock_pytorch, is_peer=True, is_pytorch=True, has_live_weights=True
    ),
    "inductor": Route(
        "Inductor", stock_inductor, is_peer=True, is_pytorch=True, has_live_weights=True
    ),
    "plugin": Route("convops plugin", plugin),
    "freeze": Route("convops torch.compile, frozen", frozen, is_pytorch=True),
    "compile": Route("convops torch.compile", compiled, is_pytorch=True, has_live_weights=True),
    "convert": Route("convops.torch.convert", converted, is_pytorch=True),
}
