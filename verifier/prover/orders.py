"""The orders of `allow_reorder` reshapes and `tt.cat`: which are free, and which to try.

The after always runs in the order that its encodings give. An op of the user's program may take
any order in the before, but its clones share one. An op that a pass inserted is never free.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import lru_cache
from itertools import combinations, islice
from typing import TypeAlias

from verifier.encodings import reorder_map
from verifier.ir.module import Form, Module, Op
from verifier.ops.meanings import Meaning

Order: TypeAlias = Hashable  # an IndexMap, or a name for an order that is not one
Freedom: TypeAlias = dict[Op, int]  # the free ops, each with the number of its group of clones
_MOST_CHOICES = 64


@lru_cache(maxsize=50_000)
def _reorders(form: Form) -> bool:
    is_reshape = form.name == "tt.reshape" and "allow_reorder" in form.attributes
    return form.spec.known and (is_reshape or form.spec.meaning is Meaning.CAT)


@lru_cache(maxsize=2)
def reorders(module: Module) -> list[Op]:
    forms = set(filter(_reorders, module.forms))
    return [op for op in module.ops if op.form in forms] if forms else []


@lru_cache(maxsize=4096)
def real_order(form: Form) -> Order:
    source, result = form.operand_types[0], form.result_types[0]
    columns = reorder_map(source, result)
    if columns is None:
        return f"the order of {source} -> {result}"
    if sorted(columns) != [1 << bit for bit in range(len(columns))]:
        return f"the order {columns}"
    return tuple(columns.index(1 << bit) for bit in range(len(columns)))


def real_orders(module: Module) -> dict[Op, Order]:
    return {op: real_order(op.form) for op in reorders(module)}


def all_free(module: Module) -> Freedom:
    return {op: group for group, op in enumerate(reorders(module))}


def _by_size(module: Module) -> dict[object, list[Op]]:
    found: dict[object, list[Op]] = defaultdict(list)
    for op in reorders(module):
        result = op.form.result_types[0]
        found[op.name, result.scalar, getattr(result, "size", 1)].append(op)
    return found


def _likely_ancestors(before: Module, after: Module) -> dict[Op, Op]:
    """A guess at the op that each of the after comes from, to try its order first."""
    found, olds = {}, _by_size(before)
    for size, news in _by_size(after).items():
        if len(news) == len(olds[size]) == 1:
            found[news[0]] = olds[size][0]
            continue
        places = {op: before.source.python_line(op.line) for op in olds[size]}
        for position, new in enumerate(news):
            place = after.source.python_line(new.line)
            same_place = [old for old in olds[size] if places[old] == place]
            if len(news) == len(olds[size]) and (
                olds[size][position] in same_place or not same_place
            ):
                found[new] = olds[size][position]
            elif same_place:
                found[new] = same_place[0]
    return found


def reordered_by(op: Op, module: Module) -> Op | None:
    """The reordering op whose result this one reorders again, conversions aside."""
    source = module.definitions.get(op.operands[0]) if len(op.operands) == 1 else None
    while source and source.form.spec.meaning is Meaning.IDENTITY and source.line < op.line:
        op, source = source, module.definitions.get(source.operands[0])
    return source if source and source.line < op.line and _reorders(source.form) else None


def whole_order(op: Op, module: Module) -> Order:
    """The order of a chain of reordering ops, such as a conversion folded into a reshape makes."""
    order, earlier = real_order(op.form), reordered_by(op, module)
    first = whole_order(earlier, module) if earlier else None
    if isinstance(first, tuple) and isinstance(order, tuple) and len(first) == len(order):
        return tuple(order[wire] for wire in first)
    return order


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


def choices(freedom: Freedom, before: Module, after: Module) -> Iterator[dict[Op, Order]]:
    """Orders for the before's ops, the likeliest to match the after first."""
    if not freedom:
        yield real_orders(before)
        return
    real = {op: whole_order(op, before) for op in reorders(before)}
    candidates: dict[int, dict[Order, None]] = defaultdict(dict)
    for new, old in _likely_ancestors(before, after).items():
        if old in freedom:
            candidates[freedom[old]][whole_order(new, after)] = None
    news = _by_size(after)
    for size, olds in _by_size(before).items():
        for old in (op for op in olds if op in freedom):
            unchanged = tuple(range(getattr(old.results[0].type, "size", 1).bit_length() - 1))
            others = (real[old], *(whole_order(new, after) for new in news[size]), unchanged)
            candidates[freedom[old]] |= dict.fromkeys(others)
    likeliest = {group: next(iter(orders)) for group, orders in candidates.items()}
    changes = [(group, order) for group, orders in candidates.items() for order in list(orders)[1:]]
    fewest_first = (dict(some) for count in range(4) for some in combinations(changes, count))
    for changed in islice(fewest_first, _MOST_CHOICES):
        chosen = likeliest | changed
        yield _own_orders(
            real | {op: chosen[group] for op, group in freedom.items()}, freedom, before
        )
