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


def can_be_bypassed(region: Region, start: Block, block: Block) -> bool:
    """Whether some path from `start` leaves the region without passing through `block`."""
    edges, seen, pending = successors(region), {start, block}, [start]
    for each in pending:
        pending += (targets := [target for target in edges[each] if target not in seen])
        seen.update(targets)
    return not all(edges[each] for each in pending)


def _depth_first(region: Region) -> tuple[dict[Block, Block], list[Block]]:
    """Each reachable block with its parent in the search, in preorder; and the postorder."""
    edges = successors(region)
    parents, finished = {block: block for block in region[:1]}, []
    path = [(block, iter(edges[block])) for block in region[:1]]
    while path:
        block, targets = path[-1]
        target = next((each for each in targets if each not in parents), None)
        if target is None:
            finished.append(path.pop()[0])
        else:
            parents[target] = block
            path.append((target, iter(edges[target])))
    return parents, finished


def reverse_postorder(region: Region) -> list[Block]:
    """The reachable blocks, each before its successors unless the edge closes a loop."""
    return _depth_first(region)[1][::-1]


def immediate_dominators(region: Region) -> dict[Block, Block]:
    """The dominator of each reachable block, in reverse postorder. The entry is its own.

    This is Lengauer and Tarjan's algorithm, in its simple form. Blocks go by preorder number.
    """
    parents, finished = _depth_first(region)
    blocks, sources = list(parents), predecessors(region)
    number = {block: n for n, block in enumerate(blocks)}
    semi, best, dominator = (list(number.values()) for _ in range(3))
    links: dict[int, int] = {}

    def least_on_path(node: int) -> int:
        """Of the linked ancestors, the one with the least semidominator. It shortens the path."""
        path = [node]
        while links.get(path[-1]) in links:
            path.append(links[path[-1]])
        for child in reversed(path[:-1]):
            best[child] = min(best[child], best[links[child]], key=semi.__getitem__)
            links[child] = links[links[child]]
        return best[node]

    waiting: dict[int, list[int]] = {}
    for node in range(len(blocks) - 1, 0, -1):
        reached = (number[source] for source in sources[blocks[node]] if source in number)
        semi[node] = min(semi[least_on_path(source)] for source in reached)
        waiting.setdefault(semi[node], []).append(node)
        parent = links[node] = number[parents[blocks[node]]]
        for other in waiting.pop(parent, ()):
            least = least_on_path(other)
            dominator[other] = least if semi[least] < semi[other] else parent
    for node in range(1, len(blocks)):
        if dominator[node] != semi[node]:
            dominator[node] = dominator[dominator[node]]
    return {block: blocks[dominator[number[block]]] for block in reversed(finished)}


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
