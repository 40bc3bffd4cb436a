"""A function whose only branches are early returns, as one block of nested `scf.if`s."""

from __future__ import annotations

from dataclasses import replace

from verifier.ir.cfg import predecessors, successors
from verifier.ir.module import Block, Op
from verifier.ops.builder import Builder
from verifier.ops.meanings.control_flow import Branch, Yield

_MOST_BLOCKS = 40


def structured(function: Op) -> Op:
    """Any other function comes back as it is."""
    (region,) = function.regions
    if not 1 < len(region) <= _MOST_BLOCKS or not all(block.ops for block in region):
        return function
    entries, targets = predecessors(region), successors(region)
    returns = [block.ops[-1] for block in region if isinstance(block.ops[-1].form.meaning, Yield)]

    def fits(block: Block) -> bool:
        last = block.ops[-1]
        branch = last.form.meaning
        ways = 1 + (branch.condition is not None) if isinstance(branch, Branch) else 0
        is_end = last in returns and not last.operands
        is_joined = len(entries[block]) > (block is not region[0]) and not (
            is_end and len(block.ops) == 1
        )
        has_arguments = block.arguments and block is not region[0]
        return (
            not (is_joined or has_arguments)
            and len(targets[block]) == ways
            and (is_end or ways > 0)
        )

    def nested(block: Block, out: Builder) -> Builder:
        out.ops += block.ops[:-1]
        out.line = block.ops[-1].line
        if len(targets[block]) == 1:
            return nested(targets[block][0], out)
        if targets[block]:
            branches = [nested(target, Builder()).block([], []) for target in targets[block]]
            out.choice(block.ops[-1].operands[0], [], *branches)
        return out

    if not returns or not all(map(fits, region)):
        return function
    ops = [*nested(region[0], Builder()).ops, returns[-1]]
    return replace(function, regions=([Block("", region[0].arguments, ops)],))
