"""Which reordering ops of a pass's output are the user's, and so keep their free order.

Text does not say which op came from which. They are told apart by what they reorder, by their
shape, by their place in the Python source and by the ops that they feed. One that none of these
ties to the before is new. That is a guess, which a proof in `any_orders` must confirm.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import NamedTuple

from verifier.core.caches import remembered
from verifier.ir.module import Module, Op, Value
from verifier.ops.attributes import significant
from verifier.ops.families.view import RESHAPE
from verifier.ops.meanings.control_flow import Identity
from verifier.ops.meanings.on_tensors import Reduce, Scan, may_reorder
from verifier.prover.kernel.heads import AnyOrder
from verifier.prover.orders import (
    Freedom,
    Order,
    reordered_by,
    reorders,
    unchanged_order,
    whole_order,
)

# The traits that must agree, the surest first: source, shape, place.
_ROUNDS = ((0, 1, 2), (0, 1), (1, 2), (0,))


class _Outline(NamedTuple):
    """What tells a module's reordering ops apart.

    users:   how many ops take each one's result; a conversion stands for its own users
    sources: the *blind* digest of each one's result, in which every reshape is left out
    feeds:   the blind digests of the ops that depend on each one
    ops:     the blind digests of all ops
    """

    traits: dict[Op, tuple[object, ...]]
    users: dict[Op, int]
    sources: dict[Op, int]
    feeds: dict[Op, set[int]]
    ops: set[int]


def _inputs(op: Op) -> list[Value]:
    """A loop gains and loses operands and results, so it is known by its name alone."""
    return op.operands if not op.regions or isinstance(op.form.meaning, Reduce | Scan) else []


def _is_renaming(op: Op) -> bool:
    return isinstance(op.form.meaning, Identity) or op.form.spec is RESHAPE


def _digests(module: Module, is_blind: bool) -> dict[Op | Value, int]:
    """Equal for ops and values that are computed alike, whatever their encodings."""
    digests: dict[Op | Value, int] = {}
    for function in module.functions.values():
        for block in function.regions[0][:1]:
            digests |= {argument: n + 1 for n, argument in enumerate(block.arguments)}
    for op in module.ops:
        parts = [digests.get(value, 0) for value in _inputs(op)]
        if _is_renaming(op) and (is_blind or not may_reorder(op.form)):
            digests |= zip(op.results, parts, strict=False)
        else:
            digests[op] = hash((op.name, significant(op.form), *sorted(parts)))
            digests |= dict.fromkeys(op.results, digests[op])
    return digests


def _users(module: Module) -> dict[Op, int]:
    converted: dict[Value, Value] = {}
    uses: Counter[Value] = Counter()
    for op in module.ops:
        sources = [converted.get(operand, operand) for operand in op.operands]
        if isinstance(op.form.meaning, Identity):
            converted |= zip(op.results, sources, strict=False)
        else:
            uses.update(sources)
    return {op: uses[op.results[0]] for op in reorders(module)}


@remembered(2)
def _outline(module: Module) -> _Outline:
    digests, blind = _digests(module, is_blind=False), _digests(module, is_blind=True)
    feeds: dict[Op, set[int]] = {op: set() for op in reorders(module)}
    fed_by: dict[Value, set[Op]] = {}
    for op in module.ops:
        above = {each for value in _inputs(op) for each in fed_by.get(value, ())}
        for each in above if op in blind else ():
            feeds[each].add(blind[op])
        fed_by |= dict.fromkeys(op.results, above | {op} if op in feeds else above)
    place = module.source.python_line
    return _Outline(
        {op: (digests[op], op.results[0].type.erased, place(op.line)) for op in feeds},
        _users(module),
        {op: blind[op.results[0]] for op in feeds},
        feeds,
        {blind[op] for op in module.ops if op in blind},
    )


def _is_inserted(op: Op, old: _Outline, new: _Outline) -> bool:
    """Whether the op feeds one that had the same elements in their order in the before."""
    alike = (each for each, source in old.sources.items() if source == new.sources[op])
    return bool((new.feeds[op] & old.ops).difference(*(old.feeds[each] for each in alike)))


def _paired(olds: list[Op], news: list[Op], old: _Outline, new: _Outline) -> dict[Op, list[Op]]:
    """The parents among ops with equal traits: by the ops that they feed, or else in order."""
    fed = Counter(digest for op in olds for digest in old.feeds[op])
    heirs = [op for op in news if not new.feeds[op].isdisjoint(fed)]
    news = heirs if heirs and len(news) > len(olds) else news
    found = {}
    for n, op in enumerate(news):
        telling = {digest for digest in new.feeds[op] if fed[digest] == 1}
        found[op] = [each for each in olds if telling & old.feeds[each]] or (
            [olds[n]] if len(olds) == len(news) else olds
        )
    return found


def _parents(before: Module, after: Module) -> dict[Op, list[Op]]:
    """For each op that is not new, the ops that it may come from."""
    old, new = _outline(before), _outline(after)
    parents: dict[Op, list[Op]] = {}
    unclaimed = {op for op, users in old.users.items() if users}
    orphans = {op for op in new.traits if not _is_inserted(op, old, new)}
    for kept in _ROUNDS:
        alike: dict[object, tuple[list[Op], list[Op]]] = defaultdict(lambda: ([], []))
        for side, (outline, left) in enumerate(((old, unclaimed), (new, orphans))):
            for op, traits in outline.traits.items():
                if op in left:
                    alike[tuple(traits[n] for n in kept)][side].append(op)
        for olds, news in alike.values():
            if olds and news:
                parents |= _paired(olds, news, old, new)
                unclaimed.difference_update(olds)
                orphans.difference_update(news)
    return parents


def origins(freedom: Freedom, before: Module, after: Module) -> dict[Op, int | Op]:
    """The free ops of the after, each with its group in the before, or itself if it has none."""
    if not freedom or not reorders(after):
        return {}
    parents, users = _parents(before, after), _outline(after).users
    found: dict[Op, int | Op] = {}
    for op in reorders(after):
        earlier = reordered_by(op, after)
        if op in parents and all(parent in freedom for parent in parents[op]):
            found[op] = freedom[parents[op][0]]
        elif earlier and earlier in found and users[earlier] == 1:
            # Nothing sees the order of the first, so the second is the one that its clones share.
            found[op], found[earlier] = found[earlier], earlier
        elif not users[op]:
            found[op] = op
    return found


def inherited(freedom: Freedom, before: Module, after: Module) -> Freedom:
    """The free ops of the after.

    Clones whose orders already differ get a group each, or every later pass would be blamed too.
    """
    groups: dict[object, int] = {}
    found = {}
    for op, origin in origins(freedom, before, after).items():
        group = groups.setdefault((origin, whole_order(op, after)), len(groups))
        found[op] = ~group if isinstance(origin, int) and origin < 0 else group
    return found


def any_orders(old: Freedom, new: Freedom, before: Module, after: Module) -> dict[Value, Order]:
    """An unknown order for each free op of the after, which the op that it came from takes too.

    If the rewrite is right in these, a later pass may give the free ops any order. They are keyed
    by their results, which the ops of a synchronous form keep.
    """
    parents, heirs = origins(old, before, after), dict[int, Order]()
    found: dict[Value, Order] = {}
    for op, group in new.items():
        # An op that is its own origin is unused, or feeds only a free op that absorbs its order.
        order = found[op.results[0]] = (
            unchanged_order(op) if parents.get(op) is op else AnyOrder(group)
        )
        if isinstance(parent := parents.get(op), int):
            heirs.setdefault(parent, order)
    return found | {op.results[0]: heirs[group] for op, group in old.items() if group in heirs}
