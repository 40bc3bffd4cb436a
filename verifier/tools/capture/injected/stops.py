"""Tells a failure that a skipped launch may have caused from any other. Also a plugin of pytest.

PYTEST_DONT_REWRITE: the hooks may have imported this module before pytest does.
"""

from __future__ import annotations

import functools
import os
import sys
from typing import Any

from . import handover

# What wrong numbers can raise: in a comparison, or as an index, a size or a divisor.
_FROM_VALUES = (AssertionError, ArithmeticError, LookupError, ValueError, RuntimeError)
# These come as one of those too: from a pass, and from PyTorch where the stand-in falls short.
PASS_FAILED = "PassManager::run failed"
_NOT_FROM_VALUES = (PASS_FAILED, "Torch not compiled with", "Found no ")


class _Launches:
    """Whether the current test has launched a kernel, and whether a fixture or an import has."""

    in_test = outside_tests = is_in_test = False


def note_launch() -> None:
    if not (_Launches.in_test or _Launches.outside_tests):
        handover.tell(handover.LAUNCHED)
    _Launches.in_test |= _Launches.is_in_test
    _Launches.outside_tests |= not _Launches.is_in_test


def note_failure(test: str, error: BaseException) -> None:
    message = _message_of(error).strip().partition("\n")[0][:200]
    kind = type(error).__name__
    may_be_from_values = (
        (isinstance(error, _FROM_VALUES) or kind == "Failed")  # the second is `pytest.fail`
        and not isinstance(error, NotImplementedError)
        and not any(words in message for words in _NOT_FROM_VALUES)
    )
    if may_be_from_values and (_Launches.in_test or _Launches.outside_tests):
        handover.tell(handover.STOPPED, test=test)
    else:
        handover.tell(handover.BROKE, test=test, error=f"{kind}: {message}".rstrip(": "))


def _message_of(error: BaseException) -> str:
    """Triton's `CompilationError` starts with an excerpt, and may leave the reason to its cause."""
    reason = getattr(error, "error_message", error)
    return _message_of(error.__cause__) if not reason and error.__cause__ else str(reason or error)


def note_uncaught(error: BaseException) -> None:
    note_failure(os.path.basename(sys.argv[0]), error)


def watch_unittest(results: Any) -> None:
    """`results` is the module `unittest.result`."""

    def watched(add: Any) -> Any:
        @functools.wraps(add)
        def add_and_note(result: Any, test: Any, *details: Any) -> Any:
            if details[-1] is not None:  # a subtest that passed has no exception
                note_failure(test.id(), details[-1][1])
            return add(result, test, *details)

        return add_and_note

    for name in ("addFailure", "addError", "addSubTest"):
        setattr(results.TestResult, name, watched(getattr(results.TestResult, name)))


def pytest_configure(config: Any) -> None:
    config.option.maxfail = 0  # under -x, the first comparison would end the whole run


def pytest_runtest_call() -> None:
    _Launches.is_in_test = True


def pytest_runtest_logfinish() -> None:
    _Launches.in_test = False


def pytest_runtest_teardown() -> None:
    _Launches.is_in_test = False


def pytest_runtest_logreport(report: Any) -> None:
    if report.when == "???":  # the phase that pytest-xdist gives the test of a dead worker
        handover.tell(handover.BROKE, test=report.nodeid, error="no exception: its worker crashed")


def pytest_exception_interact(node: Any, call: Any) -> None:
    # The controller of pytest-xdist is told of no exception: its workers are.
    if call is not None and call.excinfo is not None:
        error = call.excinfo.value
        is_wrapper = type(error).__name__ == "CollectError" and error.__cause__ is not None
        note_failure(node.nodeid, error.__cause__ if is_wrapper else error)
