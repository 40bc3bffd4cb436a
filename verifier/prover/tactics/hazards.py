"""Shows that each hazard of the after is harmless, or is one that the before has too.

The before may have it at another element or in another iteration: a pipeliner reads now what the
before reads later. Concrete values say where to look.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import islice, repeat
from typing import TYPE_CHECKING, NamedTuple

from verifier.ir.types import I1
from verifier.ops.index_maps import ZERO, IndexMap
from verifier.ops.scalars import XOR
from verifier.prover.kernel import heads, induction
from verifier.prover.kernel.algebra import EQUAL, CaptureError, op_of
from verifier.prover.kernel.terms import (
    NONE,
    TRUE,
    Term,
    are_constants,
    constant,
    is_integer,
    unsigned_value,
    width_of,
)
from verifier.prover.kernel.theorems import NO_FACTS, Facts, Refines, facts_of
from verifier.prover.symbolic.hazards import Hazard
from verifier.prover.tactics.cases import split
from verifier.prover.tactics.facts import in_order
from verifier.prover.tactics.loops import MOST_STAGES
from verifier.prover.tactics.sampling import POISON, Iterations, Sample, moved

if TYPE_CHECKING:
    from verifier.prover.tactics.search import Search

_Key = tuple[Hashable, ...]
_MOST_CANDIDATES, _COMPARED_DEPTH = 8, 6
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
        self._samples: dict[Term, list[Sample]] = {}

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
            ways = [self._by_operands] if _is_overflow_test(goal) else []
            ways = ways or [search.refines, self._by_operands]
            theorem = next(filter(None, (way(axiom.after, goal, facts) for way in ways)), None)
            theorem = theorem and kernel.chain(axiom, theorem)
        elif isinstance(goal.head, _UNINTERPRETED):
            theorem = induction.never_wraps(kernel, goal)
            theorem = theorem and conditions.discharged(theorem, facts)
            if not theorem and (contradiction := search.queries.contradiction(facts)):
                theorem = kernel.absurd(contradiction, TRUE, goal)
        else:
            theorem = self._equation(goal, facts) or search.refines(TRUE, goal, facts)
        return theorem and kernel.chain(theorem, last)

    def _equation(self, goal: Term, facts: Facts) -> Refines | None:
        """That `a == b` is true, since one refines the other. The solver cannot follow loops."""
        kernel, search = self._kernel, self._search
        if op_of(goal) is not EQUAL or not goal.loops:
            return None
        old, new = in_order(goal.args)
        if kernel.poison.reaches(old) or not (same := search.refines(old, new, facts)):
            return None
        sides = kernel.congruence(goal, [kernel.itself(old), same])
        trivial = search.conditions.resolved(sides.before, NO_FACTS, exact=True)
        if trivial.after is not TRUE:
            return None
        return kernel.chain(search.conditions.backwards(trivial), sides)

    def _by_operands(self, old: Term, new: Term, facts: Facts) -> Refines | None:
        """For a comparison that the facts decide in the before alone, which hides its operands."""
        is_open = isinstance(old.head, heads.Scalar | heads.Select)
        if old.head is not new.head or not is_open or old is new:
            return self._kernel.same(old, new)
        prove = self._by_operands if old.args[0].head.type is I1 else self._search.refines
        found = list(filter(None, (prove(*x, facts) for x in zip(old.args, new.args, strict=True))))
        theorem = self._kernel.congruence(old, found) if len(found) == len(old.args) else None
        return theorem if theorem and (theorem.before, theorem.after) == (old, new) else None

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
            for count in self._counts(instance):
                theorem = induction.instantiated(self._kernel, theorem, instance.level, count)
        except CaptureError:
            return None
        wiring = self._wiring(_core(theorem.after), new)
        theorem = self._kernel.viewed(theorem, wiring) if wiring else theorem
        return self._search.conditions.discharged(theorem, NO_FACTS)

    def _counts(self, instance: _Instance) -> list[Term]:
        """To go ahead and then to the start spells out the first iterations, as a prologue does."""
        terms, done = self._search.terms, instance.done
        if done is None or done is NONE or not are_constants(done):
            return [done] if done else []
        return [terms.later(terms.iteration(instance.level), unsigned_value(done)), NONE]

    def _wiring(self, old: Term, new: Hazard) -> IndexMap | None:
        """The view of the before's addresses that gives the after's, if it is not plain."""
        core, sample = _core(new.condition), self._samples_for(new)[0]
        if not isinstance(old.head, heads.Readable) or not isinstance(core.head, heads.Readable):
            return None
        first, second, iterations = old.args[0], core.args[0], sample.iterations
        if sample.of(first) == sample.of(second) or None in map(sample.of, (first, second)):
            return None
        bits = [n for n in range(second.bits.bit_length()) if second.bits >> n & 1]
        steps = {sample.value(second, 1 << n, iterations): n for n in bits}
        moves = (sample.value(first, 1 << n, iterations) for n in range(old.bits.bit_length()))
        return tuple(steps.get(address, ZERO) for address in moves)

    def _samples_for(self, new: Hazard) -> list[Sample]:
        """The inputs that come nearest to running the op, since only there must the two agree."""
        if new.term not in self._samples:
            samples, guards = self._search.samples.every, self._guards(new)
            held = {
                sample: sum(sample.value(guard, 0, sample.iterations) == 1 for guard in guards)
                for sample in samples
                if None not in _key(new, sample, sample.iterations)
            }
            best = [sample for sample in held if held[sample] == max(held.values())]
            self._samples[new.term] = best or samples[:1]
        return self._samples[new.term]

    def _guards(self, hazard: Hazard) -> list[Term]:
        guards, term = [], hazard.term
        while (guard := _guard_of(self._search, term)) is not None:
            guards += in_order(facts_of(self._search.terms, guard))
            term = term.args[1] if guard is term.args[0] else term.args[2]
        return guards

    def _misfit(self, instance: _Instance, new: Hazard, sample: Sample) -> tuple[int, ...]:
        """Ranks the instances that have the new hazard's numbers on the sample. The best is least.

        Small numbers agree by chance, and one division may stand under several guards.
        """
        if instance.done is not None:
            return (0,)
        olds, news = (
            {_numbers(guard, sample, sample.iterations) for guard in self._guards(hazard)}
            for hazard in (instance.hazard, new)
        )
        is_dead = sample.of(instance.hazard.guard) == 0 and sample.of(new.guard) != 0
        unlike = -_likeness(instance.hazard.condition, new.condition, _COMPARED_DEPTH)
        return is_dead, unlike, len(olds - news), -_likeness(instance.hazard.guard, new.guard, 4)

    def _disagreements(self, instance: _Instance, new: Hazard) -> int:
        keys = ((_key_of(instance, x), _key(new, x, x.iterations)) for x in self._samples_for(new))
        return sum(old is not None and None not in old and old != own for old, own in keys)

    def _candidates(self, new: Hazard) -> Iterator[_Instance]:
        """The likeliest come first: those that have the same numbers as the new one."""
        sample = self._samples_for(new)[0]
        key = _key(new, sample, sample.iterations)
        unlikely: list[_Instance] = []
        for is_moved in (False, True):
            found = self._index(sample, is_moved).get(key, [])
            for each in sorted(found, key=lambda x: self._misfit(x, new, sample)):
                # A hazard in a loop is matched by one whose iteration moves with it.
                if _loops_of(each) == new.term.loops and not self._disagreements(each, new):
                    yield each
                else:
                    unlikely.append(each)
        yield from sorted(
            unlikely, key=lambda x: (self._disagreements(x, new), self._misfit(x, new, sample))
        )
        for own, instances in self._index(sample, False).items():
            if own != key and own[:2] == key[:2] and (None in own or None in key):
                yield from instances

    def _index(self, sample: Sample, is_moved: bool) -> dict[_Key, list[_Instance]]:
        if (sample, is_moved) not in self._indexes:
            index = self._indexes[sample, is_moved] = defaultdict(list)
            for hazard in self._search.hazards:
                for each in self._moved(hazard) if is_moved else [_Instance(hazard)]:
                    if key := _key_of(each, sample):
                        index[key].append(each)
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
    return hazard.risk, *_numbers(_core(hazard.condition), sample, iterations)


def _numbers(test: Term, sample: Sample, iterations: Iterations) -> _Key:
    """The head of a condition, and the values that it tests."""
    if _is_overflow_test(test):
        return test.head, *[x for part in test.args[:2] for x in _numbers(part, sample, iterations)]
    while not isinstance(test.head, _UNINTERPRETED) and test.args[1:] == (TRUE,):
        test = test.args[0]  # a negation
    numbers = [sample.value(x, 0, iterations) for x in test.args if is_integer(x.head.type)]
    return test.head, *numbers


def _key_of(instance: _Instance, sample: Sample) -> _Key | None:
    if instance.done is None:
        return _key(instance.hazard, sample, sample.iterations)
    if (done := sample.of(instance.done)) is None or done == POISON:
        return None
    return _key(instance.hazard, sample, moved(sample.iterations, instance.level, done))


def _loops_of(instance: _Instance) -> int:
    loops, count = instance.hazard.term.loops, instance.done
    return loops if count is None else loops & ~(1 << instance.level) | count.loops


def _guard_of(search: Search, term: Term) -> Term | None:
    """The condition outside of which a select is true."""
    if not _is_guarded(term):
        return None
    return term.args[0] if term.args[2] is TRUE else search.terms.negation(term.args[0])


def _likeness(old: Term, new: Term, depth: int) -> int:
    """How many of the two terms' first ops are the same."""
    if old is new:
        return 1 << depth
    if old.head is not new.head or len(old.args) != len(new.args):
        return 0
    if not depth or isinstance(old.head, heads.Carried):
        return 1
    is_free = isinstance(old.head, heads.Scalar) and old.head.op.commutative
    orders = (new.args, new.args[::-1])[: 1 + is_free]
    return 1 + max(sum(map(_likeness, old.args, args, repeat(depth - 1))) for args in orders)


def _is_guarded(term: Term) -> bool:
    is_select = isinstance(term.head, heads.Select)
    return is_select and TRUE in term.args[1:] and not _is_overflow_test(term)


def _is_overflow_test(term: Term) -> bool:
    """Whether the term says that a division is not of the least integer by -1.

    It is matched whole: no sample has a divisor of -1, so none could guide that case.
    """
    if not isinstance(term.head, heads.Select) or term.args[2] is not TRUE:
        return False
    first, second = term.args[:2]
    if op_of(first) is not EQUAL or op_of(second) is not XOR or op_of(second.args[0]) is not EQUAL:
        return False
    divisor, dividend = first.args[1], second.args[0].args[1]
    type_ = divisor.head.type
    return divisor is constant(-1, type_) and dividend is constant(1 << width_of(type_) - 1, type_)


def _core(term: Term) -> Term:
    """A hazard's condition without its guards and masks."""
    while _is_guarded(term):
        term = term.args[1] if term.args[2] is TRUE else term.args[2]
    return term
