"""What `tl.multiple_of`, `tl.max_contiguous` and `tl.max_constancy` promise of an op's result."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from verifier.ir.types import PointerType, Type
from verifier.ops.attributes import axis_claims, has_axis_claims
from verifier.replay.number_formats import Array, size_of
from verifier.replay.tensors import Tensor

BROKEN_PROMISE = "a promise of divisibility, contiguity or constancy is broken"


def keeps_promises(attributes: Mapping[str, Any], value: Any, element: Type) -> bool:
    """Whether a value has the divisibility, contiguity and constancy that `attributes` promise.

    Each promise is for one axis. Divisibility is of the first element of each consecutive run.
    """
    if not (isinstance(value, Tensor) and has_axis_claims(attributes)):
        return True
    if value.poison is not None and value.poison.all():
        return True
    data: Array = value.data
    if not data.ndim:
        divisor = axis_claims(attributes, 1)[0][0]
        return divisor <= 1 or not data.item() % divisor
    one = size_of(element.pointee) if isinstance(element, PointerType) else 1
    for axis, (divisor, contiguous, constant) in enumerate(axis_claims(attributes, data.ndim)):
        rows = np.moveaxis(data, axis, -1) * 1
        steps, place = np.diff(rows), np.arange(1, rows.shape[-1])
        is_kept = (
            (steps[..., place % contiguous != 0] == one).all()
            and not steps[..., place % constant != 0].any()
            and not (divisor > 1 and (rows[..., 0] % divisor).any())
            and not (divisor > 1 and (rows[..., 1:] % divisor)[steps != one].any())
        )
        if not is_kept:
            return False
    return True
