"""What runs in place of a stretch, on every call of the compiled model."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from convops._errors import InvalidError, UnsupportedError
from convops._graph import Graph
from convops._graph_plan import TensorSpec
from convops._memory import workspace
from convops._plan import Options
from convops.torch._launch import TORCH_DTYPES
from convops.torch._math import current_math
from convops.torch._weight_cache import WeightCache

log = logging.getLogger("convops.torch")

# Folding and packing a network's weights takes as long as several calls. Weights that keep
# changing, as a teacher's moving average does, must not pay that each time. So each call earns a
# credit, a graph that replaces another costs this many, and none is made while in debt.
_CALLS_PER_REFOLD = 64
_MAX_CREDIT = 4 * _CALLS_PER_REFOLD


class Runner(nn.Module):
    """Takes the weights, then the graph's inputs, then what only `fallback` reads.

    Dynamo shares compiled code between models of one class, so each set of weights has a graph.
    """

    def __init__(
        self,
        make_graph: Callable[[Sequence[Tensor]], Graph],
        weight_count: int,
        outputs: tuple[TensorSpec, ...],
        fallback: Callable[..., Any],
    ) -> None:
        super().__init__()
        self._make_graph = make_graph
        self._weight_count = weight_count
        self._outputs = outputs
        self._fallback = fallback
        self._graphs: WeightCache[Graph] = WeightCache()
        self._graph_count = 0
        self._credit = _MAX_CREDIT

    def forward(self, *arguments: Any) -> Sequence[Tensor]:
        if self._credit < _MAX_CREDIT:
            self._credit += 1
        try:
            weights = arguments[: self._weight_count]
            if graph := self._graphs.find(weights) or self._fold(weights):
                return self._run(graph, arguments[self._weight_count :])
        except (InvalidError, UnsupportedError) as error:
            log.warning("a graph runs layer by layer: %s", error)
            self._graphs.clear()
            self._credit = -_CALLS_PER_REFOLD
        with torch.no_grad():
            outputs: Sequence[Tensor] = self._fallback(*arguments)
        return outputs

    def _fold(self, weights: Sequence[Tensor]) -> Graph | None:
        if self._credit <= 0:
            return None
        if len(self._graphs) < self._graph_count:
            self._credit -= _CALLS_PER_REFOLD
        self._graph_count = len(self._graphs) + 1
        return self._graphs.add(weights, self._make_graph)

    def _run(self, graph: Graph, inputs: Sequence[Any]) -> list[Tensor]:
        specs, addresses = [], []
        for name, input in zip(graph.input_names, inputs, strict=False):
            specs.append(TensorSpec(name, "", input.shape, input.stride()))
            addresses.append(input.data_ptr())
        options = Options("cpu", torch.get_num_threads(), current_math())
        plan = graph.plan_for((*specs, *self._outputs), options)

        results = [
            torch.empty_strided(shape, strides, dtype=TORCH_DTYPES[dtype], device="cpu")
            for _, dtype, shape, strides in plan.outputs
        ]
        addresses += map(Tensor.data_ptr, results)
        plan.run(addresses, workspace("cpu", plan.workspace_bytes).address, 0)
        return results
