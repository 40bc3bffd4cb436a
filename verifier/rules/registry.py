"""How a rule is declared. Its docstring is its page in `layoutcheck rules` and in the docs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from inspect import cleandoc
from typing import TypeVar

from verifier.core.assumptions import Assumption, Assumptions
from verifier.core.findings import Finding
from verifier.core.solver import Solver
from verifier.ir.module import Form, Module, Op
from verifier.ops.spec import SPECS, OpSpec
from verifier.targets import NO_ROLE, Role


@dataclass
class Context:
    """What a rule may use. `pass_name` is the pass that gave the module, if it is from a log.

    `before` is that pass's input, or the before of a pair; a `standalone` module is part of
    neither. A module rule counts what it `proved` under its own name, and what it `skipped` under
    a phrase that the summary prints. It asks `assumptions` before it takes anything for granted.

    `established` has the roles of the compile's passes so far, this one included. A rule adds to
    `undecided` each obligation of this run that it can neither prove nor refute. The run is then
    `not-covered`, or `unknown` if it must be decided. `settled_hints` has the ops whose hints a
    rule has proved, which the prover then need not find in the before. If it `certifies`, the
    prover records the two sides as they are written.
    """

    solver: Solver = field(default_factory=Solver)
    solve_all_views: bool = False
    pass_name: str | None = None
    before: Module | None = None
    standalone: bool = False
    proved: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)
    assumptions: Assumptions = field(default_factory=Assumptions)
    established: Role = NO_ROLE
    upcoming: Role = NO_ROLE  # of the later passes in the log that add fences
    undecided: list[Finding] = field(default_factory=list)
    is_lowering_input: bool = False  # of a module that no pass of the log made
    compares_values: bool = False
    settled_hints: set[Op] = field(default_factory=set)
    certifies: bool = False
    withdrawn: frozenset[Assumption] = frozenset()  # by the user


FormCheck = Callable[[Form, Context], Finding | None]
ModuleCheck = Callable[[Module, Context], Iterable[Finding]]
Documented = TypeVar("Documented")

PAGES: dict[str, str] = {}
FORM_RULES: dict[str, list[tuple[str, FormCheck]]] = {}
MODULE_RULES: list[tuple[str, ModuleCheck]] = []
ESTABLISHED_BY: dict[ModuleCheck, Role] = {}


def rule(name: str) -> Callable[[Documented], Documented]:
    """Give `name` its page, for a rule that the driver calls itself."""

    def register(documented: Documented) -> Documented:
        PAGES[name] = cleandoc(documented.__doc__ or "")
        return documented

    return register


def form_rule(name: str, applies: Callable[[OpSpec], object]) -> Callable[[FormCheck], FormCheck]:
    """A claim about one op's types and attributes, checked once for each distinct form.

    `applies` picks the ops by their definitions. The check returns None for a proof, and the driver
    adds the excerpt of each op that has the form.
    """

    def register(check: FormCheck) -> FormCheck:
        for spec in filter(applies, SPECS.values()):
            FORM_RULES.setdefault(spec.name, []).append((name, check))
        return rule(name)(check)

    return register


def module_rule(name: str, established_by: Role = NO_ROLE) -> Callable[[ModuleCheck], ModuleCheck]:
    """A claim about how ops fit together, checked on every distinct snapshot.

    A pass with the role `established_by` has its output checked even if it changed nothing.
    """

    def register(check: ModuleCheck) -> ModuleCheck:
        MODULE_RULES.append((name, check))
        ESTABLISHED_BY[check] = established_by
        return rule(name)(check)

    return register
