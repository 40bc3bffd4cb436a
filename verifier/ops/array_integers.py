"""The integer ops of `verifier.ops.scalars` on whole arrays. Importing this imports numpy."""

from typing import Any

import numpy as np

from verifier.ops.scalars import PythonIntegers


class ArrayIntegers(PythonIntegers):
    """The `Machine` whose numbers are numpy's arrays."""

    def where(self, condition: Any, then: Any, otherwise: Any) -> Any:
        return np.where(condition, then, otherwise)
