"""How far a float may be from what exact arithmetic gives.

Regrouping a sum, or dividing approximately, moves a result within that distance, so two values
differ only if they are further apart than both doubts. A run counts rounding errors only when it
has a `rival`; the search asks for that once two plain runs have differed.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import numpy as np

from verifier.ops.scalars import ScalarOp
from verifier.replay.interpreter import ConcreteRun
from verifier.replay.number_formats import Array, FloatFormat
from verifier.replay.tensors import Tensor, distance, either, unknown

_CASTS = frozenset({"extf", "truncf", "fp_to_fp"})
_CLAMPS = frozenset({"clampf", "clampf.nan"})
_NEVER_ROUND = frozenset({"negf", "absf", "copysign", *_CLAMPS})
_MARGIN = 4  # doubts are bounds to first order only
_STEPS = frozenset({"floor", "ceil", "trunc"})
_EXPONENTIALS = frozenset({"exp", "exp2"})
_WAVES = frozenset({"sin", "cos"})
_WITH_JUMPS = frozenset({"remf", "tan"})
# The operand at whose zero the result has no bound.
_POLES = {"divf": 1, "approx_divf": 1, "precise_divf": 1, "rsqrt": 0, "powf": 0}


def of_arithmetic(
    run: ConcreteRun,
    op: ScalarOp,
    operands: Sequence[Tensor],
    exact: Array,
    rounded: Array,
    floats: FloatFormat,
    round_: Callable[[Array], Array],
) -> Any:
    """The doubt of a float op's result: what its operands bring, and its own rounding."""
    if op.name in _STEPS or op.name in _WITH_JUMPS:
        operands = _decided(run, op, operands)
    doubt = _spread(op, operands, exact)
    # Hardware differs in what it makes of a number that is too large for an 8-bit format.
    lost = unknown(abs(exact) > floats.largest) if floats.width <= 8 else None
    if op.name == "copysign":  # the sign of a NaN is not defined
        lost = either(lost, unknown(np.isnan(operands[1].data)))
    if op.name in _CLAMPS and run.rival is not None and run.strictness.stops:
        # Triton does not say which bound it gives if they cross, or for a NaN that it drops.
        number, least, most = (operand.data for operand in operands)
        lost = either(lost, unknown((least > most) | (np.isnan(number) & ~np.isnan(exact))))
    is_exact = op.idempotent or op.name in _NEVER_ROUND or op.name in _STEPS
    if run.rival is None or is_exact or (op.name in _CASTS and doubt is None):
        return either(doubt, lost)
    own = of_rounding(rounded, floats)
    if op.name in _CASTS:
        # No pass may add or drop a cast, so its error counts only where it may round otherwise.
        low, high = (round_(exact + sign * _MARGIN * doubt) for sign in (-1, 1))
        own = np.where(low != high, own, 0.0) * (doubt > 0)
    overflows = np.isinf(rounded) & np.isfinite(exact)
    if floats.width == 64:
        overflows = np.isinf(rounded) & ~either(*(np.isinf(x.data) for x in operands))
    total = either(doubt, lost, own, unknown(overflows))
    if op.name not in _EXPONENTIALS or floats.width == 64:
        return total
    # No regrouping brings back an exponential that is far too large.
    return np.where(exact - either(doubt, 0.0) > 2 * floats.largest, 0.0, total)


def of_fixed_addition(
    op: ScalarOp, operands: Sequence[Tensor], rounded: Array, floats: FloatFormat
) -> Any:
    """The doubt of an addition that no pass may regroup: only what its operands bring."""
    return _spread(op, operands, rounded, floats.round)


def of_rounding(rounded: Array, floats: FloatFormat) -> Array:
    return np.where(np.isfinite(rounded), abs(rounded) * floats.epsilon + floats.smallest, 0.0)


def of_decision(run: ConcreteRun, op: ScalarOp, operands: Sequence[Tensor]) -> Any:
    """The doubt of an op that takes or gives integers: none, or all."""
    takes_floats = operands[0].data.dtype == np.float64
    if takes_floats:
        operands = _decided(run, op, operands)
    doubt, first = either(*(operand.doubt for operand in operands)), operands[0].data
    if doubt is None or not takes_floats or op.domain == "bits":
        return unknown(doubt)
    if op.domain == "convert":
        is_close = np.trunc(first - doubt) != np.trunc(first + doubt)
    else:
        is_close = (doubt > 0) & (abs(first - operands[1].data) <= doubt)
    return unknown(is_close | np.isinf(doubt))


def _decided(run: ConcreteRun, op: ScalarOp, operands: Sequence[Tensor]) -> Sequence[Tensor]:
    """The operands, without their rounding errors if those cannot be why the sides differ."""
    if run.rival is None:
        run.decisions += operands
        run.converts_floats |= op.domain == "convert"
        return operands
    rival, doubtful = run.rival, [x for x in operands if x.doubt is not None]
    # Rounding does not excuse an after that takes a detour through floats to the before's integer.
    is_detour = op.domain == "convert" and not (run.strictness.stops or rival.converts_floats)
    is_alike = all(
        rival.has(x) or (op.domain == "bits" and rival.are_far_from(x)) for x in doubtful
    )
    if not (is_detour or is_alike):
        return operands
    return [Tensor(x.data, x.poison, unknown(np.isinf(x.planes()[2]))) for x in operands]


def _spread(
    op: ScalarOp,
    operands: Sequence[Tensor],
    exact: Array,
    then: Callable[[Array], Array] = np.asarray,
) -> Any:
    """The furthest that the result moves as each operand goes to either end of its doubt."""
    total = either(*(operand.doubt for operand in operands))
    if total is None or op.name in _WAVES:
        return total
    if op.name in _WITH_JUMPS:
        return unknown(total)
    ends = [[x.data] if x.doubt is None else [x.data - x.doubt, x.data + x.doubt] for x in operands]
    spread = unknown(np.isinf(total))
    for corner in product(*ends):
        spread = np.maximum(spread, distance(then(op.define(np, *corner)), exact))
    if op.name in _POLES:
        data, _, doubt = operands[_POLES[op.name]].planes()
        spread = spread + unknown((doubt > 0) & (abs(data) <= doubt))
    return spread
