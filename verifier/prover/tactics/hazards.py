"""Shows that each hazard of the after is harmless, or is one that the before has too.

The before may have it at another element or in another iteration: a pipeliner reads now what the
before reads later. Concrete values say where to look.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from verifier.ops.index_maps import ZERO, IndexMap
from verifier.prover.kernel import heads, induction
from verifier.prover.kernel.algebra import CaptureError
from verifier.prover.kernel.terms import NONE, TRUE, Term, is_integer
from verifier.prover.kernel.theorems import NO_FACTS, Facts, Refines
from verifier.prover.symbolic.hazards import Hazard
from verifier.prover.tactics.cases import split
from verifier.prover.tactics.loops import MOST_STAGES
from verifier.prover.tactics.sampling import POISON, Iterations, Sample, moved

if TYPE_CHECKING:
    from verifier.prover.tactics.search import Search

_Key = tuple[Hashable, ...]
_MOST_CANDIDATES = 8
_UNINTERPRETED = (heads.Readable, heads.Permitted, heads.NeverWraps)


class _Instance(NamedTuple):
    """A hazard of the before; with `done`, after that many iterations of the loop at `level`."""

    hazard: Hazard
    level: int = 0
    done: Term | None = None


class Cover:
    def __init__(self, search: Search, leaders: dict[Term, Term]) -> None:
        self._search, self._kernel, self._leaders = search, search.kernel, leaders
        self._by_leader = {leaders.get(x.term, x.term): x.term for x in search.hazards}
        self._indexes: dict[tuple[Sample, bool], dict[_Key, list[_Instance]]] = {}

    def theorem(self, new: Hazard) -> Refines | None:
        """That the hazard's term is true."""
        search, kernel = self._search, self._kernel
        old = self._by_leader.get(self._leaders.get(new.term, new.term))
        if old and (same := kernel.same(old, new.term)):
            return kernel.chain(kernel.axiom(old), same)
        if search.conditions.resolved(new.condition, NO_FACTS, True).after is not TRUE:
            for instance in islice(self._candidates(new), _MOST_CANDIDATES):
                axiom = self._axiom(instance, new)
                if not axiom:
                    continue
                if instance.done is None and (alike := search.alike(axiom.after, new.term)):
                    return kernel.chain(axiom, alike)
                if theorem := self._implied(new.term, NO_FACTS, axiom):
                    return theorem
        return self._implied(new.term, NO_FACTS, None)

    def _implied(self, term: Term, facts: Facts, axiom: Refines | None) -> Refines | None:
        """That a term is true, from the facts and from a hazard of the before."""
        search, kernel, conditions = self._search, self._kernel, self._search.conditions
        last = conditions.backwards(conditions.resolved(term, facts, exact=True))
        if (goal := last.before) is TRUE:
            return last
        axiom = axiom and self._unguarded(axiom, facts, is_thorough=False)
        if (guard := _guard_of(search, goal)) is not None:
            if facts >= conditions.with_fact(NO_FACTS, guard):
                return None

            def case(known: Facts) -> Refines | None:
                return self._implied(goal, known, axiom)

            theorem = split(search, TRUE, guard, facts, case, case, [axiom] if axiom else [])
        elif axiom:
            axiom = self._unguarded(axiom, facts, is_thorough=True)
            theorem = search.refines(axiom.after, goal, facts)
            theorem = theorem and kernel.chain(axiom, theorem)
        elif isinstance(goal.head, _UNINTERPRETED):
            theorem = induction.never_wraps(kernel, goal)
            theorem = theorem and conditions.discharged(theorem, facts)
            if not theorem and (contradiction := search.queries.contradiction(facts)):
                theorem = kernel.absurd(contradiction, TRUE, goal)
        else:
            theorem = search.refines(TRUE, goal, facts)
        return theorem and kernel.chain(theorem, last)

    def _unguarded(self, axiom: Refines, facts: Facts, is_thorough: bool) -> Refines:
        """The axiom without the guards and masks that the facts show to be true."""
        search, kernel = self._search, self._kernel
        while True:
            axiom = kernel.chain(axiom, kernel.unfolded(axiom.after))
            if (guard := _guard_of(search, old := axiom.after)) is None:
                return axiom
            holds: Refines | None = search.conditions.resolved(guard, facts, exact=False)
            if holds and holds.after is not TRUE:
                holds = search.refines(guard, TRUE, facts) if is_thorough else None
            if not holds:
                return axiom
            holds = holds if guard is old.args[0] else search.conditions.negated(holds)
            rest = map(kernel.itself, old.args[1:])
            axiom = kernel.chain(axiom, kernel.congruence(old, [holds, *rest]))

    def _axiom(self, instance: _Instance, new: Hazard) -> Refines | None:
        theorem: Refines = self._kernel.axiom(instance.hazard.term)
        try:
            if instance.done:
                theorem = induction.instantiated(
                    self._kernel, theorem, instance.level, instance.done
                )
        except CaptureError:
            return None
        wiring = self._wiring(_core(theorem.after), new)
        theorem = self._kernel.viewed(theorem, wiring) if wiring else theorem
        return self._search.conditions.discharged(theorem, NO_FACTS)

    def _wiring(self, old: Term, new: Hazard) -> IndexMap | None:
        """The view of the before's addresses that gives the after's, if it is not plain."""
        core, sample = _core(new.condition), self._sample_for(new)
        if not isinstance(old.head, heads.Readable) or not isinstance(core.head, heads.Readable):
            return None
        first, second, iterations = old.args[0], core.args[0], sample.iterations
        if sample.of(first) == sample.of(second) or None in map(sample.of, (first, second)):
            return None
        bits = [n for n in range(second.bits.bit_length()) if second.bits >> n & 1]
        steps = {sample.value(second, 1 << n, iterations): n for n in bits}
        moves = (sample.value(first, 1 << n, iterations) for n in range(old.bits.bit_length()))
        return tuple(steps.get(address, ZERO) for address in moves)

    def _sample_for(self, new: Hazard) -> Sample:
        """An input on which the op runs, if there is one, since only there must the two agree."""
        samples, guards = self._search.samples.every, []
        term = new.term
        while (guard := _guard_of(self._search, term)) is not None:
            guards.append(guard)
            term = term.args[1] if guard is term.args[0] else term.args[2]
        for sample in samples:
            is_run = all(sample.value(guard, 0, sample.iterations) == 1 for guard in guards)
            if is_run and None not in _key(new, sample, sample.iterations):
                return sample
        return samples[0]

    def _candidates(self, new: Hazard) -> Iterator[_Instance]:
        """The likeliest come first: those that have the same numbers as the new one."""
        sample = self._sample_for(new)
        key = _key(new, sample, sample.iterations)
        unlikely: list[_Instance] = []
        for is_moved in (False, True):
            found = self._index(sample, is_moved).get(key, [])
            for each in sorted(found, key=lambda x: _is_dead(x, sample)):
                # A hazard in a loop is matched by one whose iteration moves with it.
                if _loops_of(each) == new.term.loops:
                    yield each
                else:
                    unlikely.append(each)
        yield from sorted(unlikely, key=lambda x: _is_dead(x, sample))
        for own, instances in self._index(sample, False).items():
            if own != key and own[:2] == key[:2] and (None in own or None in key):
                yield from instances

    def _index(self, sample: Sample, is_moved: bool) -> dict[_Key, list[_Instance]]:
        if (sample, is_moved) not in self._indexes:
            index = self._indexes[sample, is_moved] = defaultdict(list)
            for hazard in self._search.hazards:
                for each in self._moved(hazard) if is_moved else [_Instance(hazard)]:
                    done, at = each.done and sample.of(each.done), sample.iterations
                    if done not in (None, POISON) or not is_moved:
                        at = at if done is None else moved(at, each.level, done)
                        index[_key(hazard, sample, at)].append(each)
        return self._indexes[sample, is_moved]

    def _moved(self, hazard: Hazard) -> Iterator[_Instance]:
        terms, loops = self._search.terms, hazard.term.loops
        for level in (n for n in reversed(range(loops.bit_length())) if loops >> n & 1):
            if not self._search.moves_trips:
                yield _Instance(hazard, level, NONE)  # as for a load that is hoisted
                continue
            ends = [n for n in self._kernel.after.counts if n not in self._kernel.before.counts]
            for start in (terms.iteration(level), NONE, *ends[:2]):
                counts = (terms.later(start, ahead) for ahead in range(MOST_STAGES))
                yield from (
                    _Instance(hazard, level, n) for n in counts if n is not terms.iteration(level)
                )


def _key(hazard: Hazard, sample: Sample, iterations: Iterations) -> _Key:
    core = _core(hazard.condition)
    while not isinstance(core.head, _UNINTERPRETED) and core.args[1:] == (TRUE,):
        core = core.args[0]  # a negation
    numbers = [sample.value(x, 0, iterations) for x in core.args if is_integer(x.head.type)]
    return hazard.risk, core.head, *numbers


def _is_dead(instance: _Instance, sample: Sample) -> bool:
    return instance.done is None and sample.of(instance.hazard.guard) == 0


def _loops_of(instance: _Instance) -> int:
    loops, count = instance.hazard.term.loops, instance.done
    return loops if count is None else loops & ~(1 << instance.level) | count.loops


def _guard_of(search: Search, term: Term) -> Term | None:
    """The condition outside of which a select is true."""
    if not isinstance(term.head, heads.Select) or TRUE not in term.args[1:]:
        return None
    return term.args[0] if term.args[2] is TRUE else search.terms.negation(term.args[0])


def _core(term: Term) -> Term:
    """A hazard's condition without its guards and masks."""
    while isinstance(term.head, heads.Select) and TRUE in term.args[1:]:
        term = term.args[1] if term.args[2] is TRUE else term.args[2]
    return term
