"""Recognises the body of a fused loop: a row of `scf.if`s that update the carried values.

    for (T, x, y) {
      x = if T == 0 { prologue } else x
      y = if 0 <= T < n { body } else y
      y = if T == last { epilogue } else y
      T = T == last ? 0 : T + 1
    }

Each `if` is a stage, each carried value a slot, and `T` the phase. The other ops only compute the
phase and the conditions.
"""

from __future__ import annotations

from typing import NamedTuple

from verifier.ir.module import Op, Value
from verifier.ops.attributes import claims, unread
from verifier.ops.meanings.control_flow import For, If


class Stage(NamedTuple):
    """One `scf.if` of the row.

    `reads` has the slot of each carried value that the stage uses, and `writes` of each result.

    If it `must_run`, its `else` gives a slot an older value back.
    """

    op: Op
    reads: dict[Value, int]
    writes: dict[Value, int]
    must_run: bool

    @property
    def changed(self) -> set[int]:
        """The slots that the stage does not simply pass on."""
        yielded = dict(zip(self.op.results, self.op.regions[0][0].ops[-1].operands, strict=True))
        return {n for result, n in self.writes.items() if self.reads.get(yielded[result]) != n}


class Stages(NamedTuple):
    """The whole body of a fused loop.

    `phase` is the slot of `T`, and `stepping` the op that gives its next value.

    `fixed` are the other ops that read no slot. `varying` read the phase, or a slot that only the
    first stage writes. `aliases` are the results that are one fixed value on both branches.
    """

    stages: list[Stage]
    phase: int
    stepping: Op
    fixed: set[Op]
    varying: list[Op]
    aliases: dict[Value, Value]


def stages_of(loop: Op) -> Stages | None:
    """None unless running the stages one after another on the slots is all that the loop does."""
    if not isinstance(meaning := loop.form.meaning, For) or meaning.is_unsigned:
        return None
    (counter, *latest), (*ops, end) = loop.regions[0][0].arguments, loop.regions[0][0].ops
    slots, moving = {value: n for n, value in enumerate(latest)}, {counter, *latest}
    stages, fixed, varying, aliases = list[Stage](), set[Op](), list[Op](), dict[Value, Value]()
    for op in ops:
        if isinstance(op.form.meaning, If):
            if not (stage := _stage(op, slots, latest, moving, aliases)):
                return None
            stages.append(stage)
        elif op.regions or op.form.spec.effect or op.form.spec.may_stop:
            return None
        elif moving.isdisjoint(op.operands):
            fixed.add(op)
        else:
            varying.append(op)
            moving.update(op.results)
    following = [aliases.get(value, value) for value in end.operands]
    written = {slot for stage in stages for slot in stage.writes.values()}
    others = [
        n
        for n, (value, first) in enumerate(zip(following, loop.operands[3:], strict=True))
        if value is not latest[n] and (n in written or value is not first)
    ]
    if (
        len(stages) < 2
        or len(others) != 1
        or (phase := others[0]) in written
        or end.form.attributes
    ):
        return None
    stepping = next((op for op in varying if op.results == [following[phase]]), None)
    settled = {*loop.regions[0][0].arguments[1:], *stages[0].writes}.intersection(latest)
    settled.update(result for op in varying for result in op.results)
    used = {value for op in varying for value in op.operands}
    used.update(stage.op.operands[0] for stage in stages)
    if not stepping or used & moving - settled or any(phase in x.reads.values() for x in stages):
        return None
    return Stages(stages, phase, stepping, fixed, varying, aliases)


def _stage(
    op: Op,
    slots: dict[Value, int],
    latest: list[Value],
    moving: set[Value],
    aliases: dict[Value, Value],
) -> Stage | None:
    """Also notes the op's results: as the `latest` values of their `slots`, or as `aliases`."""
    then, otherwise = op.regions
    kept = otherwise[0].ops if otherwise else []
    has_attributes = unread(op.form) or claims(op.form.attributes)
    if has_attributes or len(kept) > 1 or any(each.form.attributes for each in kept):
        return None
    inner = [each for block in then for outer in block.ops for each in outer.walk()]
    taken = moving.intersection(value for each in inner for value in each.operands)
    if not taken.issubset(latest):
        return None
    writes, must_run = dict[Value, int](), False
    for n, result in enumerate(op.results):
        if (old := kept[0].operands[n]) in slots and slots[old] not in writes.values():
            must_run |= old is not latest[slots[old]]
            writes[result] = slots[old]
        elif old not in moving and old is then[0].ops[-1].operands[n]:
            aliases[result] = aliases.get(old, old)
        else:
            return None
    for result, slot in writes.items():
        slots[result], latest[slot] = slot, result
    moving.update(writes)
    return Stage(op, {value: slots[value] for value in taken}, writes, must_run)
