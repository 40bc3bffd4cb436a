"""A rewrite leaves every observable value as it was."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from verifier.core.assumptions import Assumption
from verifier.core.findings import Finding, Values, Verdict
from verifier.core.wording import first_few
from verifier.ir.module import Module
from verifier.prover import lineage, orders
from verifier.rules.comparison import VALUE_RULE, Comparison
from verifier.rules.protocol.rule import protocol_fault
from verifier.rules.registry import Context, rule
from verifier.rules.values.allowances import Allowance
from verifier.rules.values.without_asynchrony import attempt_proof

if TYPE_CHECKING:
    from verifier.prover.readings import Assumed
    from verifier.prover.refinement import Attempt, Prover, Rules
    from verifier.replay.terms import ReplayTerms

_OPS_NAMED = 3


@rule(VALUE_RULE)
class Judge:
    """A pass leaves the same stores, atomics, volatile loads and returned values.

    The claim is for all arguments, all memory and all trip counts on which the pass's input is
    defined. The output also takes no new risk, even in dead code: no new load, division, unbounded
    loop, assume or alignment hint.

    It is an obligation for `--before/--after` and for the layout passes. Any other pass that can be
    neither proved nor refuted is `not-covered`, unless `--strict` is given.

    A refutation comes with an input that was run on both sides. `unknown` means that the two sides
    could not be matched, and that no input showed a difference either: look at the ops that the
    finding names, or raise `--rlimit` if the solver reached its limit.
    """

    def __init__(
        self, freedom: orders.Freedom | None = None, suspect: Mapping[str, Any] | None = None
    ) -> None:
        self._suspect = suspect  # the counterexample of a similar rewrite, which is tried first
        self._prover: Prover | None = None
        self._heirs_prover: Prover | None = None  # its terms are those of unknown orders
        self.freedom = freedom  # of the latest module; None if all its ops are the user's

    def follow(self, before: Module | None, after: Module) -> None:
        """Take note of a step that is not compared."""
        if before is None:
            self.freedom = None
        else:
            self._advance_freedom(before, after)

    def _advance_freedom(self, before: Module, after: Module) -> orders.Freedom:
        """The free ops of the before. Until layouts are assigned, every op is the user's."""
        freedom = orders.all_free(before) if self.freedom is None else self.freedom
        if "ttg.num-warps" in before.attributes:
            self.freedom = lineage.inherited(freedom, before, after)
        else:
            self.freedom = orders.all_free(after) if "ttg.num-warps" in after.attributes else None
        return freedom

    def _confirm_freedom(
        self,
        before: Module,
        after: Module,
        freedom: orders.Freedom,
        rules: Rules,
        allowance: Allowance,
    ) -> tuple[Assumed, ...]:
        """Prove the rewrite for any order of the after's free ops. Gives what that assumes."""
        from verifier.prover.refinement import Prover

        if not self.freedom or not (heirs := orders.confirmed(self.freedom)):
            return ()
        self._heirs_prover = self._heirs_prover or Prover()
        rules = rules._replace(fixed_orders=lineage.any_orders(freedom, heirs, before, after))
        attempt = attempt_proof(self._heirs_prover, before, after, freedom, rules, allowance)
        if attempt.doubt:
            self.freedom = orders.unconfirmed(self.freedom)
        return () if attempt.doubt else attempt.assumptions

    def compare(
        self, before: Module, after: Module, context: Context, allowance: Allowance
    ) -> Comparison:
        from verifier.prover.methods import method_of
        from verifier.prover.refinement import Prover, Rules

        self._prover = self._prover or Prover(context.certifies)
        freedom = self._advance_freedom(before, after)
        if self._suspect:
            from verifier.replay.search import repeat_witness

            terms = _terms(freedom, allowance)
            if found := protocol_fault(after) or repeat_witness(
                before, after, terms, self._suspect
            ):
                return Comparison(Values.REFUTED, (found,))
            allowance = allowance._replace(may_stay_open=True)  # so both searches are short
        granted, thorough = allowance.granted, not allowance.may_stay_open
        is_exact = allowance.narrows_offsets and Assumption.NO_INDEX_OVERFLOW in granted
        solver = (
            context.solver
            if thorough
            else replace(context.solver, rlimit=context.solver.rlimit // 10)
        )
        in_proofs = granted if allowance.moves_loads else granted - {Assumption.DISTINCT_POINTERS}
        rules = Rules(solver, in_proofs, is_exact, thorough, context.settled_hints)
        usable = orders.confirmed(freedom)
        attempt = attempt_proof(self._prover, before, after, usable, rules, allowance)
        if attempt.doubt is None:
            context.proved[VALUE_RULE] += 1
            for_heirs = self._confirm_freedom(before, after, usable, rules, allowance)
            for assumption, detail in dict.fromkeys(attempt.assumptions + for_heirs):
                context.assumptions.use(assumption, detail)
            proofs, trusted = attempt.proofs, attempt.trusted
            return Comparison(
                Values.PROVED, method=method_of(proofs), grounds=proofs, trusted=trusted
            )
        if fault := protocol_fault(after):
            return Comparison(Values.REFUTED, (fault,))
        witness: Finding | str = "this pass changes values on purpose"
        if not allowance.changes_values:
            witness = _replay(*(attempt.modules or (before, after)), attempt, freedom, allowance)
        if isinstance(witness, Finding):
            return Comparison(Values.REFUTED, (witness,))
        return Comparison(Values.UNKNOWN, (_undecided(before, after, attempt, witness),))


def _replay(
    before: Module, after: Module, attempt: Attempt, freedom: orders.Freedom, allowance: Allowance
) -> Finding | str:
    from verifier.replay.support import unsupported

    if name := unsupported(before) or unsupported(after):
        return f"{name} cannot be replayed"
    from verifier.replay.search import find_witness

    function = attempt.function.form.attributes["sym_name"] if attempt.function else None
    terms = _terms(freedom, allowance)._replace(hints=attempt.hints, function=function)
    return find_witness(before, after, terms)


def _terms(freedom: orders.Freedom, allowance: Allowance) -> ReplayTerms:
    from verifier.replay.terms import ReplayTerms

    return ReplayTerms(
        may_overlap=Assumption.DISTINCT_POINTERS not in allowance.granted,
        free_orders=freedom,
        may_overflow=Assumption.NO_INDEX_OVERFLOW not in allowance.granted,
        may_speculate=allowance.may_speculate,
        may_be_all_nan=Assumption.SOME_NUMBER not in allowance.granted,
        is_thorough=not allowance.may_stay_open,
        may_be_negative=Assumption.NONNEGATIVE_ARGUMENTS not in allowance.granted,
    )


def _undecided(before: Module, after: Module, attempt: Attempt, no_witness: str) -> Finding:
    old, new = ({form.name for form in module.forms} for module in (before, after))
    changes = (("only the before has", old - new), ("only the after has", new - old))
    now, was = attempt.stop
    if now is None and was is None:
        now = attempt.function or after.root
    sides = ((now, after, "the proof stopped here"), (was, before, "in the before"))
    excerpts = [module.excerpt(op, label) for op, module, label in sides if op]
    stop = f"{excerpts[0].underline} on line {excerpts[0].line}"
    differences = [
        f"{side} {first_few(sorted(names), _OPS_NAMED)}" for side, names in changes if names
    ]
    return Finding(
        VALUE_RULE,
        Verdict.UNKNOWN,
        "; ".join([f"the proof stopped at {stop}: {attempt.doubt}", *differences]),
        tuple(excerpts),
        notes=(f"no counterexample either: {no_witness}",),
        help="compare the two sides by eye, or cut the rewrite into smaller steps",
    )
