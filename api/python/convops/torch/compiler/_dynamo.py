"""What Dynamo knows about a frame beyond its graph.

These names are private. Without them no buffer counts as a weight and no guard is changed, which
costs only speed.
"""

import contextlib
from collections.abc import Iterable
from typing import Any

import torch
import torch._inductor.config
from torch import fx

# Code that is guarded by identity serves one model, and Dynamo compiles a frame only a few times.
# So only this many of its compilations are: one for the first sizes, and one for changing sizes.
_COMPILATIONS_FOR_ONE_MODEL = 2


def inductor_freezes() -> bool:
    return bool(torch._inductor.config.freezing) and not torch.is_grad_enabled()


def _source(module: fx.GraphModule, node: fx.Node) -> Any:
    """How the frame reaches an input or attribute of its graph."""
    if node.op == "get_attr":
        return getattr(module, "_param_name_to_source", {}).get(node.target)
    return getattr(node.meta.get("grapharg"), "source", None)


def _holder_name(source: Any) -> str:
    """For a module's tensor, "_parameters" or "_buffers". For any other, ""."""
    holder = getattr(source, "base", None)
    is_of_module = type(holder).__name__ == "UnspecializedParamBufferSource"
    return getattr(holder, "member", "") if is_of_module else ""


def _holds(variable: Any, name: str, node: fx.Node) -> bool:
    """Whether a module's buffers, as the frame leaves them, have the node under that name."""
    items = {key.vt.as_python_constant(): item for key, item in variable.items.items()}
    held = items[name].as_proxy() if name in items else None
    return isinstance(held, fx.Proxy) and held.node.name == node.name


def kept_buffers(module: fx.GraphModule) -> set[fx.Node]:
    """The nodes that are buffers of a module, but for those that the frame assigns anew."""
    from torch._dynamo.symbolic_convert import InstructionTranslator

    nodes = [node for node in module.graph.nodes if node.op in ("placeholder", "get_attr")]
    sources = {node: _source(module, node) for node in nodes}
    buffers = {node: s for node, s in sources.items() if _holder_name(s) == "_buffers"}
    try:
        changed = list(InstructionTranslator.current_tx().output.side_effects._get_modified_vars())
        return {
            node
            for node, source in buffers.items()
            if all(_holds(v, source.index, node) for v in changed if v.source == source.base)
        }
    except (AttributeError, NotImplementedError):
        return set()


def guard_by_identity(module: fx.GraphModule, weights: Iterable[fx.Node]) -> None:
    """Has Dynamo check only that frozen weights are the same objects, as it does for Inductor's.

    Checking their sizes and strides, and that no plain attribute hides them, is over a quarter of
    its time for a call.
    """
    sources: set[Any] = {_source(module, node) for node in weights if node.op == "placeholder"}
    with contextlib.suppress(AttributeError, ImportError):
        from torch._dynamo.guards import GuardBuilder, install_guard

        compilation: Any = torch._guards.CompileContext.current_compile_id()
        if compilation.frame_compile_id >= _COMPILATIONS_FOR_ONE_MODEL:
            return
        guards = torch._guards.TracingContext.get().guards_context.dynamo_guards
        # A weight of a module is `module._parameters[name]`, or the same in `_buffers`.
        attributes = {(s.base.base, s.index) for s in sources if _holder_name(s)}
        for guard in list(guards):
            source, kind = guard.originating_source, guard.create_fn_name()
            if kind == "TENSOR_MATCH" and source in sources:
                install_guard(source.make_guard(GuardBuilder.ID_MATCH))
                guards.inner.discard(guard)
            elif kind == "NOT_PRESENT_IN_GENERIC_DICT":
                create: Any = guard.create_fn
                if (source, create.keywords.get("attr")) in attributes:
                    guards.inner.discard(guard)
