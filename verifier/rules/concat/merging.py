"""Finds the concats of a function, and rewrites one as a merge would, right or wrong."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from verifier.ir.module import Block, Module, Op, Value
from verifier.ops.meanings.on_memrefs import Fill, Insert, Snapshot, Subview
from verifier.ops.meanings.on_tensors import Constant
from verifier.ops.outlines import modelled_as
from verifier.prover.symbolic.allocs import private_views, written_view


class Concat(NamedTuple):
    """An insert whose operands come, through `steps`, out of several allocs. Ops are in order."""

    function: Op
    steps: Sequence[Op]
    allocs: Sequence[Op]
    fills: Sequence[Op]

    @property
    def insert(self) -> Op:
        return self.steps[-1]

    @property
    def snapshot(self) -> Op:
        return self.steps[0]

    @property
    def has_one_type(self) -> bool:
        types = {alloc.results[0].type for alloc in self.allocs}
        are_whole = self.snapshot.form.result_types == self.insert.form.result_types
        return are_whole and types == set(self.snapshot.form.operand_types)


class Kept(NamedTuple):
    """A fill that stays where it is, or with `is_hoisted` runs first and without its guard."""

    fill: Op
    is_hoisted: bool


def concats_in(function: Op) -> Iterator[Concat]:
    ops, views = list(function.walk()), private_views(function)
    behind: dict[Value, set[Op]] = {}
    for op in ops:
        meaning = modelled_as(op)
        tensors = op.operands[: 1 + isinstance(meaning, Insert)]
        if isinstance(meaning, Snapshot) and tensors[0] in views:
            behind[op.results[0]] = {op}
        elif isinstance(meaning, Subview | Insert) and all(tensor in behind for tensor in tensors):
            steps = behind[op.results[0]] = {op}.union(*(behind[tensor] for tensor in tensors))
            buffers = {views[step.operands[0]] for step in steps if step.operands[0] in views}
            if isinstance(meaning, Insert) and len(buffers) > 1:
                fills = [each for each in ops if isinstance(each.form.meaning, Fill)]
                yield Concat(
                    function,
                    [each for each in ops if each in steps],
                    [each for each in ops if not buffers.isdisjoint(each.results)],
                    [
                        fill
                        for fill in fills
                        if (v := written_view(fill)) and views.get(v) in buffers
                    ],
                )


def ways_to_keep(module: Module, concat: Concat) -> list[Kept]:
    buffers = [alloc.results[0] for alloc in concat.allocs]
    hoisted = [
        Kept(fill, True)
        for fill in concat.fills
        if fill.operands[1] in buffers
        and (_constant(module, fill) or fill.operands[0].line < concat.allocs[0].line)
    ]
    return [*(Kept(fill, False) for fill in concat.fills), *hoisted]


def _constant(module: Module, fill: Op) -> Op | None:
    padding = module.definitions.get(fill.operands[0])
    return padding if padding and isinstance(padding.form.meaning, Constant) else None


def merged(module: Module, concat: Concat, kept: Kept | None) -> Module:
    """The first alloc stands for all, and its `to_tensor` for the insert. Ops keep their lines."""
    survivor, insert = concat.allocs[0], concat.insert
    renamed = {alloc.results[0]: survivor.results[0] for alloc in concat.allocs}
    becomes: dict[Op, list[Op]] = {op: [] for op in (*concat.allocs[1:], *concat.fills)}
    becomes[insert] = [Op(concat.snapshot.form, survivor.results, insert.results, insert.line)]
    for step in reversed(concat.steps[:-1]):
        users = (op for op in concat.function.walk() if step.results[0] in op.operands)
        if all(user in becomes for user in users):
            becomes[step] = []
    if kept and kept.is_hoisted:
        becomes[survivor] = [survivor, *filter(None, [_constant(module, kept.fill)]), kept.fill]
    elif kept:
        del becomes[kept.fill]

    def copied(op: Op) -> Op:
        regions = tuple([block_copy(block) for block in region] for region in op.regions)
        operands = [renamed.get(value, value) for value in op.operands]
        return replace(op, operands=operands, regions=regions)

    def block_copy(block: Block) -> Block:
        return replace(
            block, ops=[copied(new) for op in block.ops for new in becomes.get(op, [op])]
        )

    root = copied(module.root)
    return Module(root, module.source, list(root.walk()))
