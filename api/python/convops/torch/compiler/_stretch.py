"""A run of consecutive fx nodes, and the library's graph that computes them.

The library's tensors are written once and share no memory, but PyTorch's may. So a stretch tracks
each tensor that it makes, a *base*, through in-place operations. Only bases leave the stretch.
The views of them that later code needs are made again by PyTorch.
"""

from collections.abc import Iterable, Set
from typing import Any

import torch
from torch import fx

from convops._errors import Error
from convops._graphs.graph import validate
from convops._graphs.plan import TensorSpec
from convops.torch._operators.launch import DTYPES
from convops.torch.compiler._effects import is_in_place
from convops.torch.compiler._fx import (
    aliases_first_argument,
    example,
    is_float,
    static_size,
    storages,
)
from convops.torch.compiler._translate import GraphNode, refuse

# A graph has at most 1,024 inputs and outputs, and weights that are not frozen are inputs.
_MAX_OUTER_TENSORS = 900


def _shape(node: fx.Node) -> list[Any]:
    return list(map(static_size, example(node).shape))


def _tensors(translation: GraphNode) -> list[fx.Node]:
    return list(dict.fromkeys(item for item in translation.inputs if isinstance(item, fx.Node)))


def input_entry(node: fx.Node) -> dict[str, Any]:
    """A tensor as one of a graph's `inputs`."""
    return {"name": node.name, "shape": _shape(node), "dtype": DTYPES[example(node).dtype]}


def _description(
    inputs: Iterable[fx.Node], nodes: list[dict[str, Any]], outputs: list[str], dtype: torch.dtype
) -> dict[str, Any]:
    entries = list(map(input_entry, inputs))
    return {"dtype": DTYPES[dtype], "inputs": entries, "nodes": nodes, "outputs": outputs}


class Stretch:
    def __init__(self, constants: Set[fx.Node]) -> None:
        self.constants = constants
        self.members: dict[fx.Node, None] = {}  # in order
        # For a base, and for each node that returns that same tensor: the base.
        self.bases: dict[fx.Node, fx.Node] = {}
        # The graph's name for the present values of a base or a view.
        self._names: dict[fx.Node, str] = {}
        self._nodes: list[dict[str, Any]] = []
        self._outer: dict[str, fx.Node] = {}  # the inputs and constants, by name
        self._dtype: torch.dtype | None = None

    @property
    def convolves(self) -> bool:
        return any(node["op"].startswith("conv") for node in self._nodes)

    @property
    def is_full(self) -> bool:
        return len(self._outer) >= _MAX_OUTER_TENSORS

    def feeds(self, node: fx.Node) -> bool:
        return any(input in self.members for input in node.all_input_nodes)

    def add_untranslated(self, node: fx.Node) -> None:
        """Adds a view or a size query, which PyTorch will make if later code needs it."""
        self.members[node] = None

    def add(self, node: fx.Node, translation: GraphNode) -> None:
        """Adds the node, or raises UnsupportedError with the reason and changes nothing."""
        self._check(node, translation)
        inputs = [self._name(item) for item in translation.inputs]
        first = translation.inputs[0]
        is_alias, in_place = aliases_first_argument(node), is_in_place(node, translation)
        if is_alias and first not in self.members:
            refuse("it writes to or views a tensor from PyTorch")
        if in_place and first not in self.bases:
            if self._has_later_readers(node):
                refuse("it writes through a view to a tensor that is used again")
            is_alias = in_place = False  # no one can tell its result from a new tensor

        self.members[node] = None
        self._dtype = example(node).dtype
        self._outer.update({t.name: t for t in _tensors(translation) if t not in self.members})
        if is_alias and translation.op == "identity" and first in self.bases:
            self.bases[node] = self.bases[first]
            return
        if in_place:
            self.bases[node] = self.bases[first]
            self._forget_views(node)
        elif not is_alias:
            self.bases[node] = node
        self._names[self.bases.get(node, node)] = node.name
        self._nodes.append(_json(node, translation, inputs))

    def describe(
        self, outputs: Iterable[fx.Node]
    ) -> tuple[dict[str, Any], list[fx.Node], list[fx.Node]]:
        """The JSON of the graph that computes these bases, and its inputs and its constants."""
        names = [self._names[base] for base in outputs]
        needed, nodes = set(names), []
        for node in reversed(self._nodes):
            if node["outputs"][0] in needed:
                nodes.append(node)
                needed.update(node["inputs"])
        outer = [node for name, node in self._outer.items() if name in needed]
        inputs = [node for node in outer if node not in self.constants]
        constants = [node for node in outer if node in self.constants]
        assert self._dtype is not None
        return _description(inputs, nodes[::-1], names, self._dtype), inputs, constants

    def _name(self, item: Any) -> Any:
        if not isinstance(item, fx.Node):
            return item
        if item not in self.members:
            return item.name
        return self._names.get(self.bases.get(item, item)) or refuse("PyTorch makes its input")

    def _aliases(self, node: fx.Node) -> list[fx.Node]:
        memory = storages(node)
        return [member for member in self.members if storages(member) == memory]

    def _has_later_readers(self, writer: fx.Node) -> bool:
        return any(user > writer for alias in self._aliases(writer) for user in alias.users)

    def _forget_views(self, writer: fx.Node) -> None:
        for alias in self._aliases(writer):
            if alias not in self.bases:
                self._names.pop(alias, None)

    def _check(self, node: fx.Node, translation: GraphNode) -> None:
        result, tensors = example(node), _tensors(translation)
        if not all(is_float(value) and value.is_cpu for value in [result, *map(example, tensors)]):
            refuse("graphs take float32, float16 and bfloat16 tensors on the CPU")
        if result.requires_grad:
            refuse("it needs gradients")
        inputs = [tensor for tensor in tensors if tensor not in self.constants]
        if {result.dtype, *(example(input).dtype for input in inputs)} != {
            self._dtype or result.dtype
        }:
            refuse("a graph has one dtype")
        constants = [
            TensorSpec(tensor.name, DTYPES[example(tensor).dtype], tuple(_shape(tensor)))
            for tensor in tensors
            if tensor in self.constants
        ]
        names = [item.name if isinstance(item, fx.Node) else item for item in translation.inputs]
        alone = _description(inputs, [_json(node, translation, names)], [node.name], result.dtype)
        try:
            validate(alone, constants)
        except (Error, TypeError) as error:
            refuse(str(error))


def _json(node: fx.Node, translation: GraphNode, inputs: list[Any]) -> dict[str, Any]:
    return {"op": translation.op, "inputs": inputs, "outputs": [node.name], **translation.keys}
