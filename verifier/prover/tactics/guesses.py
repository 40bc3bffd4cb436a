"""Guesses a counterexample to a question for Z3. Most that it would find are easy to guess.

To the solver a carried or loaded value is any number, unless a lemma ties it to another. So a guess
gives each a small number, where a `Sample` would run its loop.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from verifier.prover.kernel import heads
from verifier.prover.kernel.terms import Term, width_of
from verifier.prover.kernel.theorems import Facts, Refines
from verifier.prover.tactics.sampling import POISON, Iterations, Sample, Samples

_FREE = (heads.Carried, heads.At, heads.Load, heads.Read, heads.Opaque)
_SMALL = 3


class _Guess(Sample):
    def __init__(self, seed: int, samples: Samples, twins: Mapping[Term, Term]) -> None:
        super().__init__(seed, samples.divisors)
        self._twins = twins

    def _value(self, term: Term, index: int, iterations: Iterations) -> int | None:
        if not isinstance(term.head, _FREE):
            return super()._value(term, index, iterations)
        number = hash((self._twins.get(term, term).number, self._seed)) >> 8
        return number % _SMALL & (1 << width_of(term.head.type)) - 1


def has_easy_counterexample(
    samples: Samples, a: Term, b: Term, facts: Facts, lemmas: Sequence[Refines]
) -> bool:
    twins: dict[Term, Term] = {}
    for lemma in lemmas:
        twins.setdefault(lemma.after, twins.setdefault(lemma.before, lemma.before))

    def refutes(sample: Sample) -> bool:
        old, new = sample.of(a), sample.of(b)
        if old == new or not {None, POISON}.isdisjoint((old, new)):
            return False
        tied = ((sample.of(lemma.before), sample.of(lemma.after)) for lemma in lemmas)
        return all(map(sample.holds, facts)) and all(x == y is not None for x, y in tied)

    guesses = (_Guess(seed, samples, twins) for seed in range(len(samples.every)))
    return any(map(refutes, samples.every)) or any(map(refutes, guesses))
