"""A user's test suite, which `layoutcheck run` wraps."""

import contextlib

import kernels
import pytest


@pytest.mark.parametrize("name", ["add", "transpose", "softmax", "matmul"])
def test_correct(name):
    kernels.build(name)


@pytest.mark.parametrize("name", list(kernels.KERNELS)[:5])
def test_miscompiled(name):
    with contextlib.suppress(RuntimeError):  # Triton's own verifier stops two of them
        kernels.build(name)
