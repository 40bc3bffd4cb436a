"""The orders to try for the before's free `allow_reorder` reshapes and `tt.cat`s."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, islice

from verifier.ir.module import Module, Op
from verifier.prover.lineage import origins
from verifier.prover.orders import (
    Freedom,
    Order,
    real_orders,
    reordered_by,
    reorders,
    unchanged_order,
    whole_order,
)

_MOST_CHOICES = 64


def choices(freedom: Freedom, before: Module, after: Module) -> Iterator[dict[Op, Order]]:
    """Orders for the before's ops, the likeliest to match the after first."""
    if not freedom:
        yield real_orders(before)
        return
    real = {op: whole_order(op, before) for op in reorders(before)}
    candidates: dict[int, dict[Order, None]] = defaultdict(dict)
    for new, origin in origins(freedom, before, after).items():
        if isinstance(origin, int):
            candidates[origin][whole_order(new, after)] = None
    news = _by_size(after)
    for size, olds in _by_size(before).items():
        for old in (op for op in olds if op in freedom):
            others = real[old], *(whole_order(x, after) for x in news[size]), unchanged_order(old)
            candidates[freedom[old]] |= dict.fromkeys(others)
    likeliest = {group: next(iter(orders)) for group, orders in candidates.items()}
    changes = [(group, order) for group, orders in candidates.items() for order in list(orders)[1:]]
    fewest_first = (dict(some) for count in range(4) for some in combinations(changes, count))
    for changed in islice(fewest_first, _MOST_CHOICES):
        chosen = likeliest | changed
        yield _own_orders(
            real | {op: chosen[group] for op, group in freedom.items()}, freedom, before
        )


def _by_size(module: Module) -> dict[object, list[Op]]:
    found: dict[object, list[Op]] = defaultdict(list)
    for op in reorders(module):
        result = op.form.result_types[0]
        found[op.name, result.scalar, getattr(result, "size", 1)].append(op)
    return found


def _own_orders(whole: dict[Op, Order], free: Freedom, module: Module) -> dict[Op, Order]:
    """What each free op must do to give its chain the `whole` order."""
    own = real_orders(module)
    for op in free:
        earlier = reordered_by(op, module)
        own[op] = order = whole[op]
        first = whole[earlier] if earlier else None
        if isinstance(first, tuple) and isinstance(order, tuple) and len(first) == len(order):
            own[op] = tuple(wire for _, wire in sorted(zip(first, order, strict=True)))
    return own
