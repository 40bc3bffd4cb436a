"""Which reordering ops of a pass's output are the user's, and so keep their free order.

Text does not say which op came from which. They are told apart by what they reorder, by their
shape and by their place in the Python source. One that none of these ties to the before is new.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import NamedTuple

from verifier.core.caches import remembered
from verifier.ir.module import Module, Op, Value
from verifier.ops.attributes import significant
from verifier.ops.families.view import RESHAPE
from verifier.ops.meanings import Identity, may_reorder
from verifier.prover.orders import Freedom, reordered_by, reorders, whole_order

# The traits that must agree, the surest first: source, shape, place.
_ROUNDS = ((0, 1, 2), (0, 1), (1, 2), (0,))


class _Outline(NamedTuple):
    """`users` does not count conversions, but their users."""

    traits: dict[Op, tuple[object, ...]]
    users: dict[Op, int]


@remembered(2)
def _outline(module: Module) -> _Outline:
    digests: dict[Value, int] = {}
    converted: dict[Value, Value] = {}
    uses: Counter[Value] = Counter()
    for function in module.functions.values():
        for block in function.regions[0][:1]:
            digests |= {argument: n + 1 for n, argument in enumerate(block.arguments)}
    for op in module.ops:
        sources = [converted.get(operand, operand) for operand in op.operands]
        if isinstance(op.form.meaning, Identity):
            converted |= zip(op.results, sources, strict=False)
            continue
        uses.update(sources)
        parts = sorted([digests.get(source, 0) for source in sources])
        if op.form.spec is RESHAPE and not may_reorder(op.form):
            digests |= zip(op.results, parts, strict=False)
        else:
            # A loop gains and loses results, so they are not told apart.
            digest = hash((op.name, significant(op.form.attributes), *parts * (not op.regions)))
            digests |= dict.fromkeys(op.results, digest)
    place = module.source.python_line
    return _Outline(
        {
            op: (digests[op.results[0]], op.results[0].type.erased, place(op.line))
            for op in reorders(module)
        },
        {op: uses[op.results[0]] for op in reorders(module)},
    )


def _parents(before: Module, after: Module) -> dict[Op, list[Op]]:
    """For each op that is not new, the ops that it may come from."""
    old, new = _outline(before), _outline(after)
    parents: dict[Op, list[Op]] = {}
    unclaimed = {op for op, users in old.users.items() if users}
    for kept in _ROUNDS:
        alike: dict[object, tuple[list[Op], list[Op]]] = defaultdict(lambda: ([], []))
        for side, outline in enumerate((old, new)):
            for op, traits in outline.traits.items():
                if op not in parents if side else op in unclaimed:
                    alike[tuple(traits[n] for n in kept)][side].append(op)
        for olds, news in alike.values():
            if olds and news:
                is_in_step = len(olds) == len(news)
                parents |= {op: [olds[n]] if is_in_step else olds for n, op in enumerate(news)}
                unclaimed.difference_update(olds)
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
    """Clones whose orders already differ part company, or every later pass would be blamed too."""
    groups: dict[object, int] = {}
    return {
        op: groups.setdefault((origin, whole_order(op, after)), len(groups))
        for op, origin in origins(freedom, before, after).items()
    }
