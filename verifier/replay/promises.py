"""What `tl.multiple_of`, `tl.max_contiguous` and `tl.max_constancy` promise of an op's result."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from verifier.ir.module import Form
from verifier.ir.types import PointerType, Type
from verifier.ops.attributes import axis_claims, has_axis_claims
from verifier.replay.number_formats import Array, size_of
from verifier.replay.stops import UndefinedError
from verifier.replay.tensors import Tensor


def check_promises(form: Form, results: Sequence[Any]) -> None:
    for result, type_ in zip(results, form.result_types, strict=False):
        if isinstance(result, Tensor) and (result.poison is None or not result.poison.all()):
            check_value(form.attributes, result.data, type_.scalar)


def check_value(attributes: Mapping[str, Any], data: Array, element: Type) -> None:
    """Stop the run if `data` breaks a promise of divisibility, contiguity or constancy.

    Each promise is for one axis. Divisibility is of the first element of each consecutive run.
    """
    if not has_axis_claims(attributes):
        return
    data = np.atleast_1d(data)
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
            raise UndefinedError("a promise of divisibility, contiguity or constancy is broken")
