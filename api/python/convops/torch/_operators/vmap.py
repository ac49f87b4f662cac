"""The rule that torch.vmap follows for every operator."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor


def vmap_rule(call: Callable[..., Any], per_sample: int) -> Callable[..., tuple[Any, Any]]:
    """The rule for an operator whose first `per_sample` arguments, and results, have a batch.

    If only those are mapped, the mapped dimension joins the batch. Otherwise the operator is
    called once for each index.
    """

    def rule(info: Any, mapped_dims: Sequence[Any], *arguments: Any) -> tuple[Any, Any]:
        pairs = zip(arguments, mapped_dims, strict=True)
        mapped = {
            position: value.movedim(dim, 0)
            for position, (value, dim) in enumerate(pairs)
            if isinstance(dim, int)
        }
        if max(mapped) < per_sample:
            results = _as_one_batch(call, info.batch_size, mapped, arguments, per_sample)
        else:
            results = _one_at_a_time(call, info.batch_size, mapped, arguments)
        return (results[0], 0) if len(results) == 1 else (tuple(results), (0,) * len(results))

    return rule


def _as_tuple(result: Any) -> tuple[Tensor, ...]:
    return result if isinstance(result, tuple) else (result,)


def _as_one_batch(
    call: Callable[..., Any],
    count: int,
    mapped: dict[int, Tensor],
    arguments: Sequence[Any],
    per_sample: int,
) -> list[Tensor]:
    batch = next(iter(mapped.values())).shape[1]
    merged = list(arguments)
    for position, value in enumerate(arguments[:per_sample]):
        if position in mapped:
            merged[position] = mapped[position].flatten(0, 1)
        elif value is not None:
            merged[position] = value.expand(count, *value.shape).flatten(0, 1)
    return [result.unflatten(0, (count, batch)) for result in _as_tuple(call(*merged))]


def _one_at_a_time(
    call: Callable[..., Any], count: int, mapped: dict[int, Tensor], arguments: Sequence[Any]
) -> list[Tensor]:
    def results_at(index: int) -> tuple[Tensor, ...]:
        sliced = list(arguments)
        for position, tensor in mapped.items():
            sliced[position] = tensor[index]
        return _as_tuple(call(*sliced))

    return [torch.stack(parts) for parts in zip(*map(results_at, range(count)), strict=True)]
