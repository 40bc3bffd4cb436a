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


def origin(address: Term, open_loops: tuple[Term, ...] = ()) -> Term | None:
    """The argument or the allocation that an address lies in, if that is plain."""
    while address not in open_loops:
        head, args = address.head, address.args
        if isinstance(head, heads.Buffer) or (
            isinstance(head, heads.Argument) and not address.bits
        ):
            break
        if isinstance(head, _WITHIN_FIRST_ARGUMENT):
            address = args[0]
        elif isinstance(head, heads.At) or (
            isinstance(head, heads.Select) and isinstance(args[2].head, heads.Poison)
        ):
            address = args[1]
        elif isinstance(head, heads.Select):
            first, second = (origin(arm, open_loops) for arm in args[1:])
            return first if first is second else None
        elif isinstance(head, heads.Carried):
            start = origin(args[0], open_loops)
            stays = start and origin(args[1], (*open_loops, address)) in (address, start)
            return start if stays else None
        elif isinstance(head, heads.Opaque) and [type(x.head) for x in args] == [heads.Slicing]:
            address = args[0].args[0]
        else:
            return None
    return address
