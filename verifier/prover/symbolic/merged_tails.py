"""Undoes a merge of equal blocks that gave a loop a second entry.

MLIR merges a block that ends the code before a loop with its twin that ends the loop's body. The
loop can then be entered at that block or at its header. A copy for the way in makes it plain again.
"""

from __future__ import annotations

from dataclasses import replace

from verifier.ir import cfg
from verifier.ir.module import Block, Region


def without_merged_tails(region: Region) -> Region:
    """A region that does the same. Its copies share their ops and values with the originals."""
    targets, sources = cfg.successors(region), cfg.predecessors(region)
    dominators = cfg.Dominators(region)
    renamed: dict[Block, dict[str, str]] = {}
    copies = []
    for tail, above in dominators.immediate.items():
        # A block that dominates no other keeps its values to itself, so a copy may define them too.
        if len(targets[tail]) != 1 or dominators.dominates(tail, targets[tail][0]):
            continue
        inside = _reached(targets, targets[tail][0], avoiding=above)
        if tail in inside:
            copies.append(replace(tail, label=f"{tail.label} on entry"))
            for source in set(sources[tail]) - inside:
                renamed.setdefault(source, {})[tail.label] = copies[-1].label
    return [_retargeted(block, renamed.get(block, {})) for block in region] + copies


def _reached(targets: dict[Block, list[Block]], start: Block, avoiding: Block) -> set[Block]:
    found, pending = set(), [start]
    while pending:
        if (block := pending.pop()) not in found and block is not avoiding:
            found.add(block)
            pending += targets[block]
    return found


def _retargeted(block: Block, labels: dict[str, str]) -> Block:
    if not labels:
        return block
    *ops, last = block.ops
    successors = tuple(labels.get(label, label) for label in last.successors)
    return replace(block, ops=[*ops, replace(last, successors=successors)])
