"""The orders of `allow_reorder` reshapes and `tt.cat`: which are free, and which to try.

The after always runs in the order that its encodings give. An op of the user's program may take
any order in the before, but its clones share one. An op that a pass inserted is never free.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import lru_cache
from itertools import islice, product
from typing import TypeAlias

from verifier.encodings import reorder_map
from verifier.ir.module import Form, Module, Op
from verifier.ops.meanings import Meaning

Order: TypeAlias = Hashable  # an IndexMap, or a name for an order that is not one
Freedom: TypeAlias = dict[Op, int]  # the free ops, each with the number of its group of clones
_MOST_CHOICES = 24


def reorders(module: Module) -> list[Op]:
    forms = {
        form
        for form in module.forms
        if "allow_reorder" in form.attributes or form.spec.meaning is Meaning.CAT
    }
    return [op for op in module.ops if op.form in forms and op.form.spec.known] if forms else []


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


def ancestors(before: Module, after: Module) -> dict[Op, Op]:
    """For each op of the after that is not new, the op of the before that it comes from."""
    found, olds = {}, _by_size(before)
    for size, news in _by_size(after).items():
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


def inherited(freedom: Freedom, before: Module, after: Module) -> Freedom:
    if not freedom:
        return {}
    return {new: freedom[old] for new, old in ancestors(before, after).items() if old in freedom}


def choices(freedom: Freedom, before: Module, after: Module) -> Iterator[dict[Op, Order]]:
    """Orders for the before's ops, the likeliest to match the after first."""
    real = real_orders(before)
    candidates: dict[int, dict[Order, None]] = defaultdict(dict)
    if freedom:
        for new, old in ancestors(before, after).items():
            if old in freedom:
                candidates[freedom[old]][real_order(new.form)] = None
        news = _by_size(after)
        for size, olds in _by_size(before).items():
            for old in (op for op in olds if op in freedom):
                width = getattr(old.results[0].type, "size", 1).bit_length() - 1
                others = (
                    real[old],
                    tuple(range(width)),
                    *(real_order(new.form) for new in news[size]),
                )
                candidates[freedom[old]] |= dict.fromkeys(others)
    for chosen in islice(product(*candidates.values()), _MOST_CHOICES):
        by_group = dict(zip(candidates, chosen, strict=True))
        yield real | {op: by_group[group] for op, group in freedom.items()}
