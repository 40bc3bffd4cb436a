"""How far a float may be from what exact arithmetic gives.

Regrouping a sum, or dividing approximately, moves a result within that distance, so two values
differ only if they are further apart than both doubts. A run counts rounding errors only when it
has `agreed`; the search asks for that once two plain runs have differed.

A comparison, a bit cast or a rounding to an integer turns the least doubt into a wholly unknown
result. But where both sides decide on the very same operands, they decide alike, whatever the
exact values were. `agreed` holds the fingerprints of such operands.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import product
from typing import Any

import numpy as np

from verifier.ops.scalars import ScalarOp
from verifier.replay.formats import Array, FloatFormat
from verifier.replay.interpreter import Run
from verifier.replay.tensors import Tensor, distance, either, unknown

_CASTS = frozenset({"extf", "truncf", "fp_to_fp"})
_NEVER_ROUND = frozenset({"negf", "absf", "copysign", "clampf", "clampf.nan"})
_HAVE_POLES = frozenset({"divf", "approx_divf", "precise_divf", "rsqrt"})
_NOT_MONOTONE = frozenset({"remf", "powf", "sin", "cos", "tan"})
_STEPS = frozenset({"floor", "ceil", "trunc"})


def fingerprint(tensor: Tensor) -> Hashable:
    return tensor.data.dtype, tensor.data.tobytes()


def agreed_decisions(before: Run, after: Run) -> frozenset[Hashable]:
    return frozenset(map(fingerprint, before.decisions)).intersection(
        map(fingerprint, after.decisions)
    )


def of_arithmetic(
    run: Run,
    op: ScalarOp,
    operands: Sequence[Tensor],
    exact: Array,
    rounded: Array,
    floats: FloatFormat,
) -> Any:
    """The doubt of a float op's result: what its operands bring, and its own rounding."""
    if op.name in _STEPS or op.name in _NOT_MONOTONE:
        operands = _decided(run, operands)
    doubt = _spread(op, operands, exact)
    # Hardware differs in what it makes of a number that is too large for an 8-bit format.
    lost = unknown(abs(exact) > floats.largest) if floats.width <= 8 else None
    is_exact = op.idempotent or op.name in _NEVER_ROUND or op.name in _STEPS
    if run.agreed is None or is_exact or (op.name in _CASTS and doubt is None):
        return either(doubt, lost)
    own = of_rounding(rounded, floats)
    if op.name in _CASTS:
        own = np.where(doubt, own, 0.0)
    overflows = np.isinf(rounded) & np.isfinite(exact)
    if floats.width == 64:
        overflows = np.isinf(rounded) & ~either(*(np.isinf(x.data) for x in operands))
    return either(doubt, lost, own, unknown(overflows))


def of_rounding(rounded: Array, floats: FloatFormat) -> Array:
    return np.where(np.isfinite(rounded), abs(rounded) * floats.epsilon + floats.smallest, 0.0)


def of_decision(run: Run, op: ScalarOp, operands: Sequence[Tensor]) -> Any:
    """The doubt of an op that takes or gives integers: none, or all."""
    if operands[0].data.dtype == np.float64:
        operands = _decided(run, operands)
    if op.domain != "float":
        return unknown(either(*(operand.doubt for operand in operands)))
    gap = abs(operands[0].data - operands[1].data)
    doubt = either(*(operand.doubt for operand in operands))
    return None if doubt is None else unknown((doubt > 0) & (gap <= doubt) | np.isinf(doubt))


def _decided(run: Run, operands: Sequence[Tensor]) -> Sequence[Tensor]:
    if run.agreed is None:
        run.decisions += operands
    elif all(x.doubt is None or fingerprint(x) in run.agreed for x in operands):
        return [
            x if x.doubt is None else Tensor(x.data, x.poison, unknown(np.isinf(x.doubt)))
            for x in operands
        ]
    return operands


def _spread(op: ScalarOp, operands: Sequence[Tensor], exact: Array) -> Any:
    """The furthest that the result moves as each operand goes to either end of its doubt."""
    total = either(*(operand.doubt for operand in operands))
    if total is None or op.name in _NOT_MONOTONE:
        return unknown(total)
    ends = [[x.data] if x.doubt is None else [x.data - x.doubt, x.data + x.doubt] for x in operands]
    spread = unknown(np.isinf(total))
    for corner in product(*ends):
        spread = np.maximum(spread, distance(op.define(np, *corner), exact))
    last = operands[-1]
    if op.name in _HAVE_POLES and last.doubt is not None:
        spread = spread + unknown((last.doubt > 0) & (abs(last.data) <= last.doubt))
    return spread
