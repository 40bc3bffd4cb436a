"""What the rules on claims share: the two sides of a run, and how a decision is reported."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property

from verifier.core.assumptions import Assumption, Assumptions
from verifier.core.findings import Excerpt, Finding, Verdict
from verifier.ir.module import Module, Op
from verifier.ops.meanings.control_flow import Call
from verifier.prover.axes.analysis import AxisAnalysis
from verifier.prover.axes.decisions import Decision
from verifier.prover.axes.graph import Graph
from verifier.prover.axes.graph_reader import graph_of
from verifier.prover.axes.nodes import Node
from verifier.prover.axes.sameness import Sameness
from verifier.rules.claims.stops import keeps_stops
from verifier.rules.registry import Context

_SIGNS, _OVERFLOW = Assumption.NONNEGATIVE_ARGUMENTS, Assumption.NO_INDEX_OVERFLOW


class ClaimChecker:
    """Checks the claims of one rule in one module.

    With `assumes_signs`, `nonnegative-arguments` also says that no index overflows. Without that,
    `(pid * 128 + i) % M` would be refuted in any pass that lacks `no-index-overflow`. It says so
    only of the before's arithmetic.
    """

    def __init__(
        self,
        rule: str,
        module: Module,
        before: Module | None,
        context: Context,
        assumes_signs: bool,
    ) -> None:
        self.rule, self.module, self.before, self.context = rule, module, before, context
        granted = context.assumptions.granted - {_SIGNS}
        if assumes_signs and context.assumptions.allows(_SIGNS):
            granted |= {_SIGNS, _OVERFLOW}
        trusts_new = context.assumptions.allows(_OVERFLOW)
        self.analysis = AxisAnalysis(
            module, context.solver, Assumptions(granted), before, trusts_new
        )
        self._kept_calls: dict[str, bool] = {}

    @cached_property
    def new(self) -> Graph:
        return self.analysis.graph

    @cached_property
    def old(self) -> Graph:
        """The before's graph, for a rule that has one."""
        assert self.before is not None
        return graph_of(self.before)

    @cached_property
    def _sameness(self) -> Sameness:
        return Sameness(self.old, self.new)

    def means_the_same(self, roots: Iterable[Node]) -> bool:
        """Whether nodes of the before have the same values in the after."""
        return self._sameness.holds_of(roots)

    def can_rely_on(self, old: Op, nodes: Iterable[Node], new: Op) -> bool:
        """Whether what `old` promises of `nodes` under its guards is a premise where `new` runs."""
        roots = [*nodes, *self.old.guards[old]]
        return self.old.functions[old] == self.new.functions[new] and self.means_the_same(roots)

    def keeps_way_to(self, old: Op, new: Op) -> bool:
        """Whether `new` stays behind what no guard of `old` shows: stops, and guards of calls."""
        return keeps_stops(self.old, old, self.new, new) and self._keeps_calls(
            self.new.functions[new]
        )

    def _keeps_calls(self, function: str) -> bool:
        """Whether the function is called only where, and with what, the before calls it."""
        if function not in self._kept_calls:
            self._kept_calls[function] = False  # for a function that calls itself
            olds = _calls_of(self.old, function)
            self._kept_calls[function] = all(
                any(
                    was == given and self.covers(old, filter(None, was), new)
                    for old, was in olds.items()
                )
                for new, given in _calls_of(self.new, function).items()
            )
        return self._kept_calls[function]

    def covers(self, old: Op, roots: Iterable[Node], new: Op) -> bool:
        """Whether what `old` claims of `roots` holds wherever `new` runs."""
        return (
            old in self.old.guards
            and new in self.new.conditions
            and set(self.old.guards[old]).issubset(self.new.conditions[new])
            and self.can_rely_on(old, roots, new)
            and self.keeps_way_to(old, new)
        )

    def report(self, op: Op, claim: str, decision: Decision, *more: Excerpt) -> Iterator[Finding]:
        """Record a proof or an open obligation, or yield the refutation of `claim`, a clause."""
        if decision.verdict is Verdict.PROVED:
            self.context.proved[self.rule] += 1
            for assumption, detail in decision.assumed:
                if not self.context.assumptions.allows(assumption):
                    assumption, detail = _SIGNS, "no signed arithmetic on an index overflows"
                self.context.assumptions.use(assumption, detail)
        elif decision.verdict is Verdict.REFUTED:
            yield self.finding(op, claim, decision, *more)
        else:
            self.context.undecided.append(self.finding(op, claim, decision, *more))

    def finding(self, op: Op, claim: str, decision: Decision, *more: Excerpt) -> Finding:
        excerpts = self.module.excerpt(op), *more
        if decision.witness is None:
            message = f"it is not proved that {claim}: {decision.reason}"
            return Finding(self.rule, Verdict.UNKNOWN, message, excerpts)
        return Finding(
            self.rule,
            Verdict.REFUTED,
            f"it is not true that {claim}: {decision.reason}",
            excerpts,
            notes=decision.witness.notes(),
            counterexample=decision.witness.as_json(),
        )


def checkers(
    rule: str, module: Module, context: Context, assumes_signs: bool = False
) -> list[ClaimChecker]:
    """One checker for the module, or one for each module that it holds."""
    pairs = [(module, context.before)]
    found = []
    for after, before in pairs:
        if not after.parts:
            found.append(ClaimChecker(rule, after, before, context, assumes_signs))
        for position, part in enumerate(after.parts):
            pairs.append((part, before and _counterpart(before, part, position)))
    return found


def _calls_of(graph: Graph, function: str) -> dict[Op, list[Node | None]]:
    """The calls of the function, each with the nodes of its operands."""
    return {
        call: list(map(graph.nodes.get, call.operands))
        for call in graph.calls
        if isinstance(call.form.meaning, Call) and call.form.meaning.callee == function
    }


def _counterpart(before: Module, part: Module, position: int) -> Module:
    """The part of the before with the same name, or else at the same position."""
    named = [old for old in before.parts if _name(old) == _name(part)]
    return named[0] if len(named) == 1 else [*before.parts[position:], before][0]


def _name(module: Module) -> object:
    return module.attributes.get("sym_name")
