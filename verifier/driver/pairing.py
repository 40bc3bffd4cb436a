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

from verifier.ir.module import Op, Value
from verifier.ir.source import PythonLine

Carrier = Op | Value  # what can have a fault


@dataclass(eq=False)
class Site:
    """A carrier, described without value names and lines. `faults` counts those of one rule.

    `kind` is the op's name and its types without encodings; passes also add attributes, so those
    are left out. `identity` adds what it is computed from. A site `is_settled` if
    all of its operands are on both sides of the pass.
    """

    carrier: Carrier
    op_name: str
    kind: Hashable
    types: Hashable
    identity: Hashable
    function: str | None
    python: PythonLine | None
    is_settled: bool
    faults: int


Likeness = Callable[[Site], Hashable]  # a key, or None for a site that it does not apply to


def sources(old: list[Site], new: list[Site]) -> dict[Site, Site]:
    """For each of `new` that has one, the site of `old` that it comes from."""
    pairing = _Pairing(old, new)
    pairing.pair(lambda s: (s.function, s.identity, s.python) if type(s.carrier) is Op else None)
    pairing.pair(lambda s: (s.function, s.identity))
    pairing.clone(lambda s: (s.function, s.identity))
    pairing.pair(lambda s: s.python and (s.python, s.kind))
    pairing.pair(lambda s: (s.kind, s.types, s.python), if_rewired=True)
    pairing.pair(lambda s: (s.function, s.kind), if_rewired=True)
    pairing.clone(lambda s: s.python and (s.python, s.op_name), if_rewired=True)
    pairing.clone(lambda s: (s.kind, s.types, s.python), if_rewired=True)
    pairing.pair(lambda s: s.python if s.faults else None)
    pairing.clone_inlined()
    pairing.pair_lowered()
    return pairing.sources


class _Pairing:
    """With `if_rewired`, two settled sites are no match: both inputs exist, and they differ."""

    def __init__(self, old: list[Site], new: list[Site]) -> None:
        self.sources: dict[Site, Site] = {}
        self._old, self._new = old, new
        self._taken: set[Site] = set()

    def pair(self, likeness: Likeness, if_rewired: bool = False) -> None:
        """One to one. Among alike sites, faulty goes with faulty and sound with sound first."""
        for keeps_health in (True, False):
            free: dict[Hashable, deque[Site]] = defaultdict(deque)
            for site in self._old:
                if site not in self._taken and (key := likeness(site)):
                    free[key, bool(site.faults), site.is_settled].append(site)
            for site in self._unpaired():
                was_faulty = bool(site.faults) == keeps_health
                queues = (free[likeness(site), was_faulty, s] for s in _settled(site, if_rewired))
                if queue := next(filter(None, queues), None):
                    self._take(site, queue.popleft())

    def clone(self, likeness: Likeness, if_rewired: bool = False) -> None:
        """Many to one, for the faulty sites that are left over."""
        faulty = {(likeness(site), site.is_settled): site for site in self._old if site.faults}
        for site in self._unpaired():
            if site.faults and (key := likeness(site)):
                found = (faulty.get((key, settled)) for settled in _settled(site, if_rewired))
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

        self.pair(likeness, if_rewired=True)

    def _unpaired(self) -> list[Site]:
        return [site for site in self._new if site not in self.sources]

    def _take(self, site: Site, source: Site) -> None:
        self.sources[site] = source
        self._taken.add(source)


def _settled(site: Site, if_rewired: bool) -> tuple[bool, ...]:
    """What `is_settled` may be for the source of `site`."""
    return (False,) if if_rewired and site.is_settled else (False, True)
