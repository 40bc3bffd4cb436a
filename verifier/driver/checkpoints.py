"""The points of a compile from which its check can go on without checking what came before.

An autotuner's configs share their TTIR, and a change to one pass leaves the passes before it alone.
The search for a proof depends on the terms of earlier proofs, so every check drops those terms at
these points, with or without a cache. That makes the report the same either way.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from verifier.driver.reading import modules_of
from verifier.driver.recorder import PassRecorder
from verifier.grammar.logs.snapshots import LogStep
from verifier.targets import Role, roles_of

if TYPE_CHECKING:
    from verifier.driver.results.reuse import KeptCompile

# A checkpoint stands before the first pass with each. Every one costs a module's terms.
_ROLES = Role.ASSIGNS_LAYOUTS, Role.SCHEDULER, Role.LOWERING


class Checkpoints:
    """Those of one compile. Each is named by the number of steps before it.

    `facts_of` gives what the check of a step depends on, besides the sections up to its own.
    """

    def __init__(
        self,
        recorder: PassRecorder,
        steps: list[LogStep],
        facts_of: Callable[[LogStep], object],
        kept: KeptCompile | None,
    ) -> None:
        self._recorder, self._steps, self._facts_of, self._kept = recorder, steps, facts_of, kept
        self._positions = {section: n for n, section in enumerate(recorder.compile.sections)}
        roles = [roles_of(step.pass_name) for step in steps]
        firsts = (next((n for n, has in enumerate(roles) if role in has), 0) for role in _ROLES)
        self._numbers = sorted({number for number in firsts if number > 1})

    def restore(self) -> int:
        """Take the report and the module of the last checkpoint that is kept, and name it."""
        for number in reversed(self._numbers):
            if self._kept and (found := self._kept.find(*self._key(number))):
                report, (position, past) = found
                module = next(modules_of(self._recorder.compile.sections[position], in_log=True))
                self._recorder.report.extend(report)
                self._recorder.history.go_on_from(module, past)
                return number
        return 0

    def reach(self, number: int, has_gap: bool) -> None:
        """Note that so many steps are checked.

        If a snapshot among them `has_gap` before it, the check may start again, so nothing is kept.
        """
        history, sections = self._recorder.history, self._recorder.compile.sections
        past = number in self._numbers and history.past(self._steps[number].output.is_lowered)
        if not (past and history.module):
            return
        history.go_on_from(history.module, past)
        if self._kept and not has_gap:
            position = [section.source for section in sections].index(history.module.source)
            self._kept.keep(*self._key(number), self._recorder.report, (position, past))

    def _key(self, number: int) -> tuple[int, object]:
        done, at = self._steps[:number], self._positions
        facts = [(at[x.output], x.made_by and at[x.made_by], self._facts_of(x)) for x in done]
        following = self._steps[number]
        # A large snapshot is read only if a selected pass takes it, and a lowering's input differs.
        ahead = following.pass_name, following.output.is_lowered, self._recorder.kernel
        return at[done[-1].output], (facts, ahead)
