"""How many loops stand round each op, whether they are ops with regions or plain branches."""

from __future__ import annotations

from collections import Counter, defaultdict

from verifier.ir.cfg import Dominators, predecessors
from verifier.ir.module import Block, Module, Op, Region
from verifier.ops.meanings.control_flow import For, While


def loop_depths(module: Module) -> Counter[Op]:
    """Counted within each op's own function."""
    depths = Counter[Op]()
    for holder in module.region_ops:  # an op comes before those within it
        outer = depths[holder] + isinstance(holder.form.meaning, For | While)
        for region in holder.regions:
            inner = _cycles_through(region) if len(region) > 1 else Counter()
            depths.update({op: outer + inner[block] for block in region for op in block.ops})
    return depths


def _cycles_through(region: Region) -> Counter[Block]:
    """The natural loops of each block. A loop has all that reaches a branch back to its header."""
    dominators, sources = Dominators(region), predecessors(region)
    loops: dict[Block, set[Block]] = defaultdict(set)
    for header in region:
        latches = filter(dominators.is_reachable, sources[header])
        pending = [latch for latch in latches if dominators.dominates(header, latch)]
        for block in pending:
            if block not in loops[header]:
                loops[header].add(block)
                pending += sources[block] if block is not header else ()
    return Counter(block for body in loops.values() for block in body)
