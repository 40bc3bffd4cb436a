"""Fixed-width integers, against numpy's own and against exact fractions."""

from fractions import Fraction
from itertools import product
from math import trunc

import numpy as np
import pytest

from verifier.core.integers import signed, signed_limits, truncated_quotient


def test_signed_numbers_wrap_as_numpy_does():
    numbers = np.arange(-600, 600)
    assert [signed(int(n), 8) for n in numbers] == numbers.astype(np.int8).tolist()
    assert signed_limits(8) == (-128, 127)
    assert (signed(1, 1), signed_limits(1)) == (-1, (-1, 0))


@pytest.mark.parametrize("dtype", [np.int64, object])
def test_a_quotient_is_rounded_towards_zero(dtype):
    pairs = list(product([-(2**63), *range(-7, 8), 2**63 - 1], [-(2**63), -3, -2, 1, 2, 3]))
    expected = [trunc(Fraction(*pair)) for pair in pairs]
    assert [truncated_quotient(*pair) for pair in pairs] == expected
    assert truncated_quotient(*np.array(pairs, dtype).T).tolist() == expected
