"""Tries the combiner of a reduction or a scan on numbers."""

from __future__ import annotations

from random import Random

import numpy as np

from verifier.ir.module import Module, Op
from verifier.ir.types import Type
from verifier.ops.meanings.on_tensors import Constant, Reduce
from verifier.replay import handlers  # noqa: F401
from verifier.replay.global_memory import Memory
from verifier.replay.interpreter import ILL_FORMED, ConcreteRun
from verifier.replay.number_formats import Array, float_format, from_numbers
from verifier.replay.steps import ConcreteStep
from verifier.replay.stops import StopError
from verifier.replay.tensors import Tensor

_TRIPLES = 40
_EPSILONS = 16  # of rounding, between two groupings


def breaks_its_laws(module: Module, op: Op) -> bool:
    """Whether the combiner is plainly not associative, or that of a reduction not commutative.

    Many are so only on their own data: an argmax without ties, or a scan with flags of 0 or 1. So
    it is enough to be associative on one of those kinds, and to commute on some unequal pair.
    """
    random, combiner = Random(0), op.regions[0]
    try:
        with np.errstate(all="ignore"):
            run = _run_round(module, op)
            types = [each.type for each in combiner[0].arguments[: len(op.operands)]]
            is_associative, commutes = False, np.zeros(len(types), bool)
            for are_flags in (False, True):
                thirds = [_probes(type_, random, are_flags) for type_ in types]
                a, b, c = ([each[n] for each in thirds] for n in range(3))
                ab, ba, bc = (run.lanewise(combiner, pair) for pair in (a + b, b + a, b + c))
                left, right = run.lanewise(combiner, ab + c), run.lanewise(combiner, a + bc)
                is_associative |= all(each.all() for each in map(_agree, types, left, right))
                for n, type_ in enumerate(types):
                    commutes[n] |= (_agree(type_, ab[n], ba[n]) & (a[n].data != b[n].data)).any()
    except (StopError, *ILL_FORMED):
        return False
    return not is_associative or (isinstance(op.form.meaning, Reduce) and not commutes.all())


def _run_round(module: Module, op: Op) -> ConcreteRun:
    """A run with the values that the combiner takes from outside: its constants, or else ones."""
    run = ConcreteRun(module, Memory({}, 1), ((0, 0, 0), (1, 1, 1)))
    used = {value for inner in op.walk() if inner is not op for value in inner.operands}
    for value in used:
        run.values[value] = Tensor(from_numbers(1, value.type.scalar))
    for other in module.ops:
        if isinstance(other.form.meaning, Constant) and other.results[0] in used:
            run.values[other.results[0]] = run.execute(ConcreteStep(run, other, []))[0]
    return run


def _probes(type_: Type, random: Random, are_flags: bool) -> Tensor:
    """Three rows of numbers: zeros and ones, or else distinct positive ones."""
    count = 3 * _TRIPLES
    if are_flags:
        numbers = np.array(random.choices((0, 1), k=count))
    else:
        numbers = np.array(random.sample(range(1, count + 1), count))
        numbers = numbers / 32 if float_format(type_) else numbers
    return Tensor(from_numbers(numbers, type_).reshape(3, _TRIPLES))


def _agree(type_: Type, first: Tensor, second: Tensor) -> Array:
    """Where the two are equal but for rounding, or either is not known."""
    is_open = np.isinf(first.planes()[2] + second.planes()[2])
    if floats := float_format(type_):
        error = max(_EPSILONS * floats.epsilon, 1e-4)
        return np.asarray(is_open | np.isclose(first.data, second.data, error, error, True))
    return np.asarray(is_open | (first.data == second.data))
