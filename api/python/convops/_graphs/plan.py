"""A graph's plan for one set of input shapes."""

import array
import functools
import json
from collections.abc import Iterator, Sequence
from ctypes import c_void_p, sizeof
from dataclasses import dataclass
from typing import Any, NamedTuple

from convops._binding import library as c
from convops._binding.plan import Options, context_for, record
from convops._binding.problem import Problem, Shape
from convops._graphs import library as g

# An array is filled several times faster than ctypes fills its own.
_ADDRESS_TYPECODE = "Q" if sizeof(c_void_p) == 8 else "I"


class TensorSpec(NamedTuple):
    """An input or output of a graph. What is left out is the graph's choice."""

    name: str
    dtype: str = ""
    shape: Shape | None = None
    strides: Shape | None = None  # in elements
    order: Shape | None = None  # in place of strides: a dense output's axes, outermost first

    def struct(self) -> g.TensorDesc:
        return g.TensorDesc(
            name=self.name.encode(),
            dtype=c.DTYPE_NAMES.index(self.dtype),
            layout=g.CHANNELS_LAST if self.order and _is_channels_last(self.order) else 0,
            rank=len(self.shape or ()),
            dims=g.int64_array(self.shape),
            strides=g.int64_array(self.strides),
        )


class TensorInfo(NamedTuple):
    name: str
    dtype: str
    shape: Shape
    strides: Shape  # in elements


@dataclass(frozen=True)
class Step:
    """One kernel and the nodes that it computes. Only convolutions and pooling have a problem."""

    nodes: list[str]
    problem: dict[str, Any] | None
    instance: str
    source: str
    flops: float
    bytes: int


def plan_options(tensors: Sequence[TensorSpec], options: Options) -> g.PlanOptions:
    common = options.struct()
    return g.PlanOptions(
        tensors=g.pointer_array([tensor.struct() for tensor in tensors]),
        tensor_count=len(tensors),
        math=common.math,
        threads=common.threads,
        alignment=common.alignment,
    )


class GraphPlan:
    """A convops_graph_plan: the `inputs`, `outputs`, `steps` and memory of one set of shapes."""

    def __init__(self, graph: c.Handle, tensors: Sequence[TensorSpec], options: Options) -> None:
        self.options = options
        settings = plan_options(tensors, options)
        self._handle = c.Handle(g.plan_destroy)
        g.plan_create(context_for(options.device), graph, settings, self._handle)

        info = g.PlanInfo()
        g.plan_get_info(self._handle, info)
        self.workspace_bytes: int = info.workspace_bytes
        self.constant_bytes: int = info.constant_bytes
        self.plan_bytes: int = info.plan_bytes
        self._step_count: int = info.step_count
        found = [self._tensor(index) for index in range(info.input_count + info.output_count)]
        self.inputs, self.outputs = found[: info.input_count], found[info.input_count :]
        self._buffers = c_void_p * len(found)

    @functools.cached_property
    def steps(self) -> list[Step]:
        """In the order in which they run."""
        return [self._step(index) for index in range(self._step_count)]

    def run(self, addresses: list[int], workspace: int, stream: int) -> None:
        """Runs on the addresses of the inputs, followed by those of the outputs."""
        buffers = self._buffers.from_buffer(array.array(_ADDRESS_TYPECODE, addresses))
        options = g.RunOptions(stream=stream) if stream else None
        g.plan_run(self._handle, buffers, len(buffers), workspace, self.workspace_bytes, options)

    def _tensor(self, index: int) -> TensorInfo:
        info = g.TensorInfo()
        g.plan_get_tensor(self._handle, index, info)
        shape, strides = tuple(info.dims[: info.rank]), tuple(info.strides[: info.rank])
        return TensorInfo(info.name.decode(), c.DTYPE_NAMES[info.dtype], shape, strides)

    def _step(self, index: int) -> Step:
        info = g.StepInfo()
        g.plan_get_step(self._handle, index, info)
        return Step(
            nodes=[name.decode() for name in info.nodes[: info.node_count]],
            problem=json.loads(info.problem) if info.problem else None,
            instance=info.instance.decode(),
            source=info.source.decode(),
            flops=info.flops,
            bytes=info.bytes,
        )


def _is_channels_last(order: Shape) -> bool:
    return order == (0, *range(2, len(order)), 1)


def _has_name(order: Shape) -> bool:
    return _is_channels_last(order) or order == tuple(range(len(order)))


def _dense_strides(shape: Shape, order: Shape) -> Shape:
    strides, stride = [0] * len(shape), 1
    for axis in reversed(order):
        strides[axis] = stride
        stride *= max(shape[axis], 1)
    return tuple(strides)


def make_plan(graph: c.Handle, tensors: tuple[TensorSpec, ...], options: Options) -> GraphPlan:
    plan = GraphPlan(graph, tensors, options)
    # The library has no name for other orders, and their strides need the output's shape.
    if any(spec.order and not _has_name(spec.order) for spec in tensors):
        shapes = {output.name: output.shape for output in plan.outputs}
        with_strides = [
            TensorSpec(name, dtype, shapes[name], _dense_strides(shapes[name], order))
            if order
            else TensorSpec(name, dtype, shape, strides)
            for name, dtype, shape, strides, order in tensors
        ]
        plan = GraphPlan(graph, with_strides, options)
    record(_problems(plan))
    return plan


def _problems(plan: GraphPlan) -> Iterator[tuple[Problem, Options]]:
    for step in plan.steps:
        if step.problem:
            yield (
                Problem(step.problem),
                plan.options._replace(packed_weights="conv" in step.problem["op"]),
            )
