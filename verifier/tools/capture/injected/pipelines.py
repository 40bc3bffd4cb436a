"""Cuts a pass manager in two below the lowering to LLVM, so that the rest runs with no dump.

Most of a full log lies there, and nothing reads it. Triton can neither end a dump midway nor copy a
manager, so the calls that filled the manager are made again on two new ones.
"""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

_LOWERING = "add_to_llvmir"
# Under these, Triton prints or writes something for each manager that the program itself made.
_WATCHING = ("MLIR_ENABLE_DUMP", "MLIR_ENABLE_TIMING", "TRITON_REPRODUCER_PATH")


class _Call(NamedTuple):
    add: Callable[..., Any]
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]


class Pipelines(threading.local):
    """The calls with which this thread has filled its latest manager."""

    manager: Any = None
    calls: list[_Call]

    def watch(self, module: ModuleType) -> None:
        """Note each call of an `add_...` in Triton's extension module, or in one within it."""
        for name, member in list(vars(module).items()):
            if isinstance(member, ModuleType) and member.__name__.startswith(module.__name__ + "."):
                self.watch(member)
            elif name.startswith("add_") and ".passes" in module.__name__ and callable(member):
                setattr(module, name, self._noting(member))

    def _noting(self, add: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(add)
        def note_and_add(manager: Any, *arguments: Any, **keywords: Any) -> Any:
            result = add(manager, *arguments, **keywords)
            if manager is not self.manager:
                self.manager, self.calls = manager, []
            self.calls.append(_Call(add, arguments, keywords))
            return result

        return note_and_add

    def halves(self, manager: Any, new_manager: Callable[[], Any]) -> tuple[Any, Any] | None:
        """Two managers with the same passes, or None if it has to run whole."""
        calls = self.calls if manager is self.manager else []
        self.manager, self.calls = None, []
        names = [call.add.__name__ for call in calls]
        if _LOWERING not in names[:-2] or any(os.environ.get(name) for name in _WATCHING):
            return None
        cut = names.index(_LOWERING) + 2  # the lowering's output is dumped before the next pass
        first, second = new_manager(), new_manager()
        for position, (add, arguments, keywords) in enumerate(calls):
            add(first if position < cut else second, *arguments, **keywords)
        # A plugin adds passes through functions that are not watched.
        is_same = f"{_passes_of(first)},{_passes_of(second)}" == _passes_of(manager)
        return (first, second) if is_same else None


def _passes_of(manager: Any) -> str:
    return str(manager.get_pipeline_str()).partition("(")[2][:-1]
