"""Replacing a stretch's nodes by one call."""

import operator
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, fx, nn

from convops._graph import ComputeDType, Graph
from convops._graph_plan import TensorSpec
from convops.torch.compiler._fx import axis_order, example
from convops.torch.compiler._layers import use_operators
from convops.torch.compiler._runner import Runner, log
from convops.torch.compiler._stretch import Stretch


def _constant_sources(nodes: Iterable[fx.Node], stretch: Stretch) -> list[fx.Node]:
    """These nodes' constants, and all that those are computed from, in program order."""
    found: set[fx.Node] = set()
    pending = list(nodes)
    while pending:
        node = pending.pop()
        if node in stretch.constants and node not in found:
            found.add(node)
            pending += node.all_input_nodes
    return sorted(found)


def _extract(
    inputs: Sequence[fx.Node], nodes: Iterable[fx.Node], outputs: Sequence[fx.Node]
) -> fx.GraphModule:
    graph = fx.Graph()
    copies = {input: graph.placeholder(input.name) for input in inputs}
    for input, placeholder in copies.items():
        placeholder.meta["example_value"] = example(input)
    for node in nodes:
        copies[node] = graph.node_copy(node, copies.__getitem__)
    graph.output(tuple(copies[output] for output in outputs))
    return fx.GraphModule(nn.Module(), graph)


def _needed_later(stretch: Stretch) -> set[fx.Node]:
    """The bases that leave the stretch, and the members that lead from them to later code."""
    needed: set[fx.Node] = set()
    for node in reversed(stretch.members):
        remade_users = (user for user in node.users if user not in stretch.bases)
        if any(user not in stretch.members or user in needed for user in remade_users):
            needed.update([node, stretch.bases.get(node, node)])
    return needed


def _make_runner(
    stretch: Stretch, outputs: Sequence[fx.Node], dtype: ComputeDType | None
) -> tuple[Runner, list[fx.Node]]:
    """Also returns its arguments: the weights, the inputs, and what only the fallback reads."""
    description, inputs, constants = stretch.describe(outputs)
    operands = [input for node in stretch.members for input in node.all_input_nodes]
    sources = _constant_sources(operands, stretch)
    weights = [node for node in sources if node.op == "placeholder"]
    derived = [node for node in sources if node.op != "placeholder"]
    others = [n for n in operands if n not in stretch.members and n not in stretch.constants]
    arguments = list(dict.fromkeys([*weights, *inputs, *others]))
    compute_constants = _extract(weights, derived, constants)
    names = [node.name for node in constants]

    def make_graph(values: Sequence[Tensor]) -> Graph:
        with torch.no_grad():
            tensors = [tensor.detach() for tensor in compute_constants(*values)]
        return Graph(description, dict(zip(names, tensors, strict=True)), dtype=dtype)

    fallback = _extract(arguments, [*derived, *stretch.members], outputs)
    use_operators(fallback)
    output_specs = tuple(
        TensorSpec(name, order=axis_order(example(output)))
        for name, output in zip(description["outputs"], outputs, strict=True)
    )
    return Runner(make_graph, len(weights), output_specs, fallback), arguments


def _replace_stretch(module: fx.GraphModule, stretch: Stretch, dtype: ComputeDType | None) -> None:
    needed = _needed_later(stretch)
    outputs = [node for node, base in stretch.bases.items() if node is base and node in needed]
    if not outputs:
        return
    runner, arguments = _make_runner(stretch, outputs, dtype)
    first, last = next(iter(stretch.members)), next(reversed(stretch.members))
    name = f"convops_from_{first.name}"
    module.add_submodule(name, runner)
    log.info("%d calls, from %s to %s, are one graph", len(stretch.members), first.name, last.name)

    graph = module.graph
    with graph.inserting_before(last.next):
        call = graph.call_module(name, tuple(arguments))
        results = {
            output: graph.call_function(operator.getitem, (call, index))
            for index, output in enumerate(outputs)
        }
        for node in stretch.members:
            if node not in needed:
                continue
            if node in stretch.bases:
                results[node] = results[stretch.bases[node]]
                results[node].meta["example_value"] = example(node)
            else:
                results[node] = graph.node_copy(node, lambda input: results.get(input, input))
    for node in reversed(stretch.members):
        if node in results:
            node.replace_all_uses_with(results[node])
        graph.erase_node(node)


def replace_stretches(
    module: fx.GraphModule, stretches: Sequence[Stretch], dtype: ComputeDType | None
) -> None:
    for stretch in reversed(stretches):  # a stretch refers to the nodes of earlier ones
        _replace_stretch(module, stretch, dtype)
    folded = stretches[0].constants if stretches else ()
    for node in sorted(folded, reverse=True):
        if node.op != "placeholder" and not node.users:
            module.graph.erase_node(node)
