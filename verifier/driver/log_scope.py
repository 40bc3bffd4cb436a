"""Which steps of a compile are checked, and which later passes each may count on."""

from __future__ import annotations

from collections.abc import Iterable

from verifier.core.findings import Report
from verifier.driver.options import Options
from verifier.grammar.logs.sections import Section
from verifier.grammar.logs.snapshots import LogStep, steps
from verifier.rules.comparison import VALUE_RULE
from verifier.rules.shared_memory.rule import PROXY, RACE
from verifier.targets import NO_ROLE, TARGETS, Role, roles_of

_CHECKS_OF_FENCES = {
    Role.INSERTS_BARRIERS | Role.INSERTS_TENSOR_WAITS: (RACE,),
    Role.INSERTS_PROXY_FENCES: (PROXY,),
    Role.LOWERING: (VALUE_RULE, "lowering-race"),
}


def steps_in_scope(sections: list[Section], report: Report) -> list[LogStep]:
    """The `report` counts the passes that a target leaves out."""
    return _worth_reading(_up_to_llvm(steps(sections)), report)


def upcoming_roles(
    in_scope: list[LogStep], cuts: set[Section], options: Options
) -> dict[Section, Role]:
    """For each snapshot, the roles of the later passes whose fences are checked on its module."""
    checked = NO_ROLE
    for role, rules in _CHECKS_OF_FENCES.items():
        checked |= role if all(rule in options.rules for rule in rules) else NO_ROLE
    found, later = {}, NO_ROLE
    for step in reversed(in_scope):
        found[step.output] = later
        if step.output in cuts or step.output.failed or step.output.is_abridged:
            later = NO_ROLE
        elif step.pass_name in options.passes:
            later |= roles_of(step.pass_name) & checked
    return found


def _up_to_llvm(all_steps: Iterable[LogStep]) -> list[LogStep]:
    """The steps in scope. The last may be the lowering."""
    in_scope: list[LogStep] = []
    for step in all_steps:
        if step.output.is_lowered:
            is_lowering = in_scope or Role.LOWERING in roles_of(step.pass_name)
            return [*in_scope, step] if is_lowering else []
        in_scope.append(step)
    return in_scope


def _worth_reading(all_steps: list[LogStep], report: Report) -> list[LogStep]:
    """All the steps; or, if a target has only one pass that is checked, that pass's two sides."""
    for target in TARGETS:
        name = target.only_checked_pass
        if runs := {n for n, step in enumerate(all_steps) if step.pass_name == name}:
            others = len(all_steps) - len(runs)
            report.skipped[f"passes of {target.name} other than {name}"] += others
            return [
                step if n in runs else LogStep(step.output, None)
                for n, step in enumerate(all_steps)
                if n in runs or n + 1 in runs
            ]
    return all_steps
