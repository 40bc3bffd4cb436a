"""The control-flow graph of one region. Its first block is the entry."""

from __future__ import annotations

from verifier.ir.module import Block, Region


def successors(region: Region) -> dict[Block, list[Block]]:
    """Where each block's last op may branch to, in the order in which the op names them."""
    by_label = {block.label: block for block in region}
    return {
        block: [by_label[label] for op in block.ops[-1:] for label in op.successors]
        for block in region
    }


def predecessors(region: Region) -> dict[Block, list[Block]]:
    """A block stands once for each of its edges."""
    found: dict[Block, list[Block]] = {block: [] for block in region}
    for block, targets in successors(region).items():
        for target in targets:
            found[target].append(block)
    return found


def reverse_postorder(region: Region) -> list[Block]:
    """The reachable blocks, each before its successors unless the edge closes a loop."""
    edges = successors(region)
    finished, seen = [], set(region[:1])
    path = [(block, iter(edges[block])) for block in region[:1]]
    while path:
        target = next((block for block in path[-1][1] if block not in seen), None)
        if target is None:
            finished.append(path.pop()[0])
        else:
            seen.add(target)
            path.append((target, iter(edges[target])))
    return finished[::-1]


def immediate_dominators(region: Region) -> dict[Block, Block]:
    """For the reachable blocks, in reverse postorder. The entry is its own.

    This is the iteration of Cooper, Harvey and Kennedy, "A Simple, Fast Dominance Algorithm".
    """
    order = reverse_postorder(region)
    number = {block: n for n, block in enumerate(order)}
    sources = predecessors(region)
    parents = {block: block for block in order[:1]}
    changed = True
    while changed:
        changed = False
        for block in order[1:]:
            known = [source for source in sources[block] if source in parents]
            # From the latest source back, so that a chain of early exits is climbed only once.
            common, *others = sorted(known, key=number.__getitem__, reverse=True)
            for other in others:
                while common is not other:
                    if number[common] > number[other]:
                        common = parents[common]
                    else:
                        other = parents[other]
            changed |= parents.get(block) is not common
            parents[block] = common
    return parents


class Dominators:
    """Whether every path from the entry to one block passes through another, in constant time."""

    def __init__(self, region: Region) -> None:
        self.immediate = immediate_dominators(region)
        edges = list(self.immediate.items())[1:]
        # Numbered in preorder of the dominator tree, the blocks under a block form one range.
        self._size = dict.fromkeys(self.immediate, 1)
        for block, parent in reversed(edges):
            self._size[parent] += self._size[block]
        self._first = dict.fromkeys(region[:1], 0)
        taken = dict.fromkeys(self.immediate, 1)
        for block, parent in edges:
            self._first[block] = self._first[parent] + taken[parent]
            taken[parent] += self._size[block]

    def is_reachable(self, block: Block) -> bool:
        return block in self.immediate

    def dominates(self, first: Block, second: Block) -> bool:
        """A block dominates itself, and every block that cannot be reached."""
        if not self.is_reachable(second):
            return True
        return (
            self.is_reachable(first)
            and 0 <= self._first[second] - self._first[first] < self._size[first]
        )
