"""The rule that a read does not see the stores to other allocations or other arguments."""

from __future__ import annotations

from verifier.core.assumptions import Assumption
from verifier.ir.types import MemDescType
from verifier.prover.kernel import heads
from verifier.prover.kernel.logic import Kernel
from verifier.prover.kernel.terms import Term
from verifier.prover.kernel.theorems import Refines, Step

READS = (heads.Load, heads.BlockLoad, heads.Read)
_WITHIN_FIRST_ARGUMENT = (heads.AddPointer, heads.View, heads.Descriptor)


def framed(kernel: Kernel, read: Term) -> tuple[Refines, Refines] | None:
    """A read refines the same read from an earlier state of memory, and the other way round."""
    is_global = not isinstance(read.head, heads.Read)
    assumed = (Assumption.DISTINCT_POINTERS,) * is_global
    if not isinstance(read.head, READS) or not kernel.granted.issuperset(assumed):
        return None
    address, memory, *rest = read.args
    source = origin(address)
    if source is None or (earlier := _Frame(source).relevant(memory)) is memory:
        return None
    other = kernel.terms.rebuilt(read, (address, earlier, *rest))
    return (
        Refines(Step.FRAMED, read, other, assumed=assumed),
        Refines(Step.FRAMED, other, read, assumed=assumed),
    )


class _Frame:
    def __init__(self, source: Term) -> None:
        self._source = source
        self._known: dict[Term, Term] = {}

    def relevant(self, memory: Term) -> Term:
        """The memory without its latest stores to other places than the source."""
        if memory not in self._known:
            self._known[memory] = memory  # a carried state comes back to itself
            self._known[memory] = self._relevant(memory)
        return self._known[memory]

    def _relevant(self, memory: Term) -> Term:
        head, args = memory.head, memory.args
        if isinstance(head, heads.Store) and _are_apart(origin(args[0]), self._source):
            return self.relevant(args[1])
        if isinstance(head, heads.Carried):
            within = _Frame(self._source)  # what it finds holds only while `memory` is a stop
            within._known[memory] = memory
            return self.relevant(args[0]) if within.relevant(args[1]) is memory else memory
        if isinstance(head, heads.At) and not self.relevant(args[1]).loops >> head.level:
            return self.relevant(args[1])
        if isinstance(head, heads.Select) and self.relevant(args[1]) is self.relevant(args[2]):
            return self.relevant(args[1])
        return memory


def _are_apart(first: Term | None, second: Term) -> bool:
    if first is None or first is second:
        return False
    # Two buffer arguments may be views of one allocation.
    is_argument = isinstance(first.head, heads.Argument) and isinstance(second.head, heads.Argument)
    return not (is_argument and isinstance(first.head.type, MemDescType))


def origin(address: Term) -> Term | None:
    """The argument or allocation that an address lies in unless it is poison, if that is plain."""
    found, seen, pending = set(), set(), [address]
    while pending:
        if (term := pending.pop()) in seen or isinstance(head := term.head, heads.Poison):
            continue
        seen.add(term)
        if isinstance(head, heads.Buffer) or (isinstance(head, heads.Argument) and not term.bits):
            found.add(term)
        elif isinstance(head, _WITHIN_FIRST_ARGUMENT):
            pending.append(term.args[0])
        elif isinstance(head, heads.At | heads.Select):
            pending += term.args[1:]
        elif isinstance(head, heads.Carried):
            pending += term.args
        elif isinstance(head, heads.Opaque) and [type(x.head) for x in term.args] == [
            heads.Slicing
        ]:
            pending.append(term.args[0].args[0])
        else:
            return None
    return found.pop() if len(found) == 1 else None
