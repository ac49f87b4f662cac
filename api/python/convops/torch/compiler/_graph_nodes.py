"""The library's nodes as expressions: an input of a node may be another node."""

from collections.abc import Callable
from typing import Any, NamedTuple

from torch import fx

# The ops that may return a view of their input. Any other that returns its input works in place.
VIEW_OPS = frozenset(
    {"expand", "identity", "reshape", "slice", "squeeze", "transpose", "unsqueeze"}
)


class GraphNode(NamedTuple):
    op: str
    inputs: tuple[Any, ...]  # fx nodes, graph nodes, numbers, or None
    keys: dict[str, Any]


def graph_node(op: str, *inputs: Any, **keys: Any) -> GraphNode:
    """Keys that are None are left to their defaults."""
    return GraphNode(op, inputs, {key: value for key, value in keys.items() if value is not None})


def parts(expression: GraphNode) -> list[GraphNode]:
    """Its nodes, each after those that it reads."""
    inner = [item for item in expression.inputs if isinstance(item, GraphNode)]
    return [*(part for item in inner for part in parts(item)), expression]


def operands(expression: GraphNode) -> list[fx.Node]:
    """The values of PyTorch's that it reads."""
    items = (item for part in parts(expression) for item in part.inputs)
    return list(dict.fromkeys(item for item in items if isinstance(item, fx.Node)))


def json_nodes(
    expression: GraphNode, output: str, name_of: Callable[[fx.Node], str]
) -> list[dict[str, Any]]:
    """Its entries in a graph's `nodes`, of which the last writes `output`."""
    nodes: list[dict[str, Any]] = []

    def add(item: Any) -> Any:
        if not isinstance(item, GraphNode):
            return name_of(item) if isinstance(item, fx.Node) else item
        inputs = list(map(add, item.inputs))
        name = output if item is expression else f"{output}:{len(nodes)}"
        nodes.append(
            {"op": item.op, "name": output, "inputs": inputs, "outputs": [name], **item.keys}
        )
        return name

    add(expression)
    return nodes
