"""Which op or value of a pass's input each one of its output comes from.

A pass renames, re-encodes, moves and clones, so no single key survives it. The two sides are paired
from the surest likeness to the weakest. Sound ops are paired too: that is how a second op that the
pass broke is told from a clone of the first.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from itertools import product

from verifier.core.source import PythonLine
from verifier.ir.module import Op, Value

Carrier = Op | Value  # what can have a fault


@dataclass(eq=False)
class Site:
    """A carrier, described without value names and lines. `faults` counts those of one rule.

    `kind` is the op's name and its types without encodings; passes also add attributes, so those
    are left out. `identity` adds what it is computed from. `operands_survive` if all of its
    operands are computed on both sides of the pass.
    """

    carrier: Carrier
    op_name: str
    kind: Hashable
    types: Hashable
    identity: Hashable
    function: str | None
    python: PythonLine | None
    operands_survive: bool
    faults: int


Likeness = Callable[[Site], Hashable]  # a key, or None for a site that it does not apply to


def sources(old: list[Site], new: list[Site]) -> dict[Site, Site]:
    """For each of `new` that has one, the site of `old` that it comes from."""
    pairing = _Pairing(old, new)
    # Ops that the pass left alone, moved or copied.
    pairing.pair(_same_op_on_same_line)
    pairing.pair(_same_computation)
    pairing.clone(_same_computation)
    # Ops that it gave other operands.
    pairing.pair(_same_kind_on_same_line)
    pairing.pair(_same_types_and_line, if_operands_changed=True)
    pairing.pair(_same_kind_in_same_function, if_operands_changed=True)
    pairing.clone(_same_name_on_same_line, if_operands_changed=True)
    pairing.clone(_same_types_and_line, if_operands_changed=True)
    # Ops that it replaced.
    pairing.pair(_faulty_on_same_line)
    pairing.clone_inlined()
    pairing.pair_lowered()
    return pairing.sources


def _same_op_on_same_line(site: Site) -> Hashable:
    return (site.function, site.identity, site.python) if type(site.carrier) is Op else None


def _same_computation(site: Site) -> Hashable:
    return site.function, site.identity


def _same_kind_on_same_line(site: Site) -> Hashable:
    return site.python and (site.python, site.kind)


def _same_types_and_line(site: Site) -> Hashable:
    return site.kind, site.types, site.python


def _same_kind_in_same_function(site: Site) -> Hashable:
    return site.function, site.kind


def _same_name_on_same_line(site: Site) -> Hashable:
    return site.python and (site.python, site.op_name)


def _faulty_on_same_line(site: Site) -> Hashable:
    return site.python if site.faults else None


class _Pairing:
    """With `if_operands_changed`, a match needs an operand that the pass made or removed.

    Otherwise both sites' operands exist on both sides and differ, so the sites are two ops.
    """

    def __init__(self, old: list[Site], new: list[Site]) -> None:
        self.sources: dict[Site, Site] = {}
        self._old, self._new = old, new
        self._taken: set[Site] = set()

    def pair(self, likeness: Likeness, if_operands_changed: bool = False) -> None:
        """One to one. Among alike sites, faulty goes with faulty and sound with sound first."""
        for equally_faulty in (True, False):
            free: dict[Hashable, deque[Site]] = defaultdict(deque)
            for site in self._old:
                if site not in self._taken and (key := likeness(site)):
                    free[key, bool(site.faults), site.operands_survive].append(site)
            for site in self._unpaired():
                was_faulty = bool(site.faults) == equally_faulty
                choices = _source_operands_survive(site, if_operands_changed)
                queues = (free[likeness(site), was_faulty, survive] for survive in choices)
                if queue := next(filter(None, queues), None):
                    self._take(site, queue.popleft())

    def clone(self, likeness: Likeness, if_operands_changed: bool = False) -> None:
        """Many to one, for the faulty sites that are left over."""
        faulty = {
            (likeness(site), site.operands_survive): site for site in self._old if site.faults
        }
        for site in self._unpaired():
            if site.faults and (key := likeness(site)):
                choices = _source_operands_survive(site, if_operands_changed)
                found = (faulty.get((key, survive)) for survive in choices)
                if source := next(filter(None, found), None):
                    self._take(site, source)

    def clone_inlined(self) -> None:
        """Inlining gives an op another function, other operands and the call's location."""
        faulty = {(site.kind, site.types): site for site in self._old if site.faults}
        for site in self._unpaired():
            source = faulty.get((site.kind, site.types))
            if site.faults and source and source.function != site.function:
                self._take(site, source)

    def pair_lowered(self) -> None:
        """In a log without locations: a faulty op is gone, and one of another name has come."""
        faulty = [site for site in self._new if site.faults and site not in self.sources]
        gone = [site for site in self._old if site.faults and site not in self._taken]
        names = (sorted({site.op_name for site in sites}) for sites in (gone, faulty))
        for old_name, new_name in product(*names):
            if old_name != new_name:
                self._pair_faulty_ops(old_name, new_name)

    def _pair_faulty_ops(self, old_name: str, new_name: str) -> None:
        old = set(self._old)

        def likeness(site: Site) -> Hashable:
            is_named = site.op_name == (old_name if site in old else new_name)
            return (site.function,) if site.faults and is_named and not site.python else None

        self.pair(likeness, if_operands_changed=True)

    def _unpaired(self) -> list[Site]:
        return [site for site in self._new if site not in self.sources]

    def _take(self, site: Site, source: Site) -> None:
        self.sources[site] = source
        self._taken.add(source)


def _source_operands_survive(site: Site, if_operands_changed: bool) -> tuple[bool, ...]:
    """What `operands_survive` may be for the source of `site`."""
    return (False,) if if_operands_changed and site.operands_survive else (False, True)
