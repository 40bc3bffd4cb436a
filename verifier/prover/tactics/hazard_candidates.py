"""Finds the hazards of the before that may cover one of the after's.

The before may have it in another iteration: a pipeliner reads now what the before reads later.
Concrete values say where to look.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import repeat
from typing import TYPE_CHECKING, NamedTuple

from verifier.prover.kernel import heads
from verifier.prover.kernel.terms import (
    NONE,
    TRUE,
    Term,
    is_integer,
)
from verifier.prover.kernel.theorems import facts_of
from verifier.prover.symbolic.hazards import Hazard
from verifier.prover.tactics.facts import in_order
from verifier.prover.tactics.hazard_parts import (
    UNINTERPRETED,
    core_of,
    guard_of,
    is_overflow_test,
    is_poison_test,
)
from verifier.prover.tactics.loop_terms import MOST_STAGES, last_result
from verifier.prover.tactics.sampling import POISON, Iterations, Sample, moved

if TYPE_CHECKING:
    from verifier.prover.tactics.search import Search


_Key = tuple[Hashable, ...]
_COMPARED_DEPTH = 6


class Instance(NamedTuple):
    """A hazard of the before; with `done`, after that many iterations of the loop at `level`."""

    hazard: Hazard
    level: int = 0
    done: Term | None = None


class Candidates:
    def __init__(self, search: Search) -> None:
        self._search, self._kernel = search, search.kernel
        self._indexes: dict[tuple[Sample, Term | None], dict[_Key, list[Instance]]] = {}
        self._samples: dict[Term, list[Sample]] = {}

    def samples_for(self, new: Hazard) -> list[Sample]:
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
        while (guard := guard_of(self._search.terms, term)) is not None:
            guards += in_order(facts_of(self._search.terms, guard))
            term = term.args[1] if guard is term.args[0] else term.args[2]
        return guards

    def _misfit(self, instance: Instance, new: Hazard, sample: Sample) -> tuple[int, ...]:
        """Ranks the instances that have the new hazard's numbers on the sample. The best is least.

        Small numbers agree by chance, and one division may stand under several guards.
        """
        if instance.done is not None:
            return (self._disagreements(instance, new, self._search.samples.every),)
        olds, news = (
            {_numbers(guard, sample, sample.iterations) for guard in self._guards(hazard)}
            for hazard in (instance.hazard, new)
        )
        is_dead = sample.of(instance.hazard.guard) == 0 and sample.of(new.guard) != 0
        unlike = -_likeness(instance.hazard.condition, new.condition, _COMPARED_DEPTH)
        apart = self._inner_numbers(instance.hazard, sample) ^ self._inner_numbers(new, sample)
        unlike_guard = -_likeness(instance.hazard.guard, new.guard, 4)
        return is_dead, unlike, len(olds - news), len(apart), unlike_guard

    def _inner_numbers(self, hazard: Hazard, sample: Sample) -> set[int | None]:
        """These tell the stages of a prologue apart, where a mask makes their results agree."""
        parts = self._search.solving.parts(core_of(hazard.condition).args)
        return {sample.of(part) for part in parts if part.args and not part.bits}

    def _disagreements(
        self, instance: Instance, new: Hazard, samples: Sequence[Sample] = ()
    ) -> int:
        samples = samples or self.samples_for(new)
        keys = ((_key_of(instance, x), _key(new, x, x.iterations)) for x in samples)
        return sum(old is not None and None not in old and old != own for old, own in keys)

    def of(self, new: Hazard) -> Iterator[Instance]:
        """The likeliest come first: those that have the same numbers as the new one."""
        sample = self.samples_for(new)[0]
        key = _key(new, sample, sample.iterations)
        every, unlikely = self._search.samples.every, list[Instance]()
        if is_poison_test(new.condition):
            yield from self._branches_beside(new)
        for start in self._starts(new):
            found = self._index(sample, start).get(key, [])
            if len(found) > 1:
                found = sorted(found, key=lambda x: self._misfit(x, new, sample))
            for each in found:
                # A hazard in a loop is matched by one whose iteration moves with it.
                if _loops_of(each) == new.term.loops and not self._disagreements(each, new, every):
                    yield each
                else:
                    unlikely.append(each)
        yield from sorted(
            unlikely, key=lambda x: (self._disagreements(x, new), self._misfit(x, new, sample))
        )
        for own, instances in self._index(sample, None).items():
            if own != key and own[:2] == key[:2] and (None in own or None in key):
                yield from instances
            elif own != key and own[:2] == key[:2] and sample.of(new.guard) == 0:
                # Numbers say nothing in a branch that no sample takes.
                yield from (each for each in instances if each.hazard.guard is new.guard)

    def _branches_beside(self, new: Hazard) -> Iterator[Instance]:
        """A bound that a pass derives has a new value, and is poison only if the before's is."""
        tests = [
            old
            for old in self._search.hazards
            if is_poison_test(old.condition) and old.term.loops == new.term.loops
        ]
        if tests:
            yield Instance(max(tests, key=lambda x: _likeness(x.guard, new.guard, _COMPARED_DEPTH)))

    def _starts(self, new: Hazard) -> list[Term | None]:
        """The counts from which to look ahead in the before's loops. None is for not moving."""
        search, loops = self._search, new.term.loops
        if not search.moves_trips:
            return [None, NONE]  # as for a load that is hoisted
        levels = (n for n in reversed(range(loops.bit_length())) if loops >> n & 1)
        ends = [n for n in self._kernel.after.counts if n not in self._kernel.before.counts]
        # What uses a loop's result is in its epilogue, though a short loop makes it look early.
        last = last_result(new.condition)
        own = [n for n in ends if last and last.args[0] is n]
        return list(dict.fromkeys((None, *map(search.terms.iteration, levels), *own, NONE, *ends)))

    def _index(self, sample: Sample, start: Term | None) -> dict[_Key, list[Instance]]:
        if (sample, start) not in self._indexes:
            index = self._indexes[sample, start] = defaultdict(list)
            for hazard in self._search.hazards:
                for each in self._moved(hazard, start) if start else [Instance(hazard)]:
                    if key := _key_of(each, sample):
                        index[key].append(each)
        return self._indexes[sample, start]

    def _moved(self, hazard: Hazard, start: Term) -> Iterator[Instance]:
        terms, loops = self._search.terms, hazard.term.loops
        if isinstance(start.head, heads.Iteration):
            loops &= start.loops
        for level in (n for n in reversed(range(loops.bit_length())) if loops >> n & 1):
            for ahead in range(MOST_STAGES if self._search.moves_trips else 1):
                if (done := terms.later(start, ahead)) is not terms.iteration(level):
                    yield Instance(hazard, level, done)


def _key(hazard: Hazard, sample: Sample, iterations: Iterations) -> _Key:
    return hazard.risk, *_numbers(core_of(hazard.condition), sample, iterations)


def _numbers(test: Term, sample: Sample, iterations: Iterations) -> _Key:
    """The head of a condition, and the values that it tests."""
    if is_overflow_test(test):
        return test.head, *[x for part in test.args[:2] for x in _numbers(part, sample, iterations)]
    while not isinstance(test.head, UNINTERPRETED) and test.args[1:] == (TRUE,):
        test = test.args[0]  # a negation
    numbers = [sample.value(x, 0, iterations) for x in test.args if is_integer(x.head.type)]
    return test.head, *numbers


def _key_of(instance: Instance, sample: Sample) -> _Key | None:
    if instance.done is None:
        return _key(instance.hazard, sample, sample.iterations)
    if (done := sample.of(instance.done)) is None or done == POISON:
        return None
    return _key(instance.hazard, sample, moved(sample.iterations, instance.level, done))


def _loops_of(instance: Instance) -> int:
    loops, count = instance.hazard.term.loops, instance.done
    return loops if count is None else loops & ~(1 << instance.level) | count.loops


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
