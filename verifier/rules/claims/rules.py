"""The pages of the rules on claims. Each leaves at once if the module has no such claim."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator
from enum import Flag, auto

from verifier.core.assumptions import Assumption
from verifier.core.caches import remembered
from verifier.core.findings import Finding, Values, Verdict
from verifier.ir.module import Form, Module
from verifier.ops.attributes import claims_on_arguments, declared_claims, has_axis_claims
from verifier.ops.functions import called_functions
from verifier.ops.meanings.asynchronous import pointers_of
from verifier.ops.meanings.control_flow import Function
from verifier.rules.comparison import Comparison
from verifier.rules.registry import Context, module_rule

CONTIGUITY_RULE = "contiguity-untrue"
HINT_RULE = "hint-untrue"
MUST_EXECUTE_RULE = "loop-may-not-run"
OFFSET_RULE = "offset-out-of-range"


class Carries(Flag):
    """The claims that an op makes."""

    CONTIGUITY = auto()
    BUFFER_OFFSETS = auto()
    MUST_EXECUTE = auto()
    RESULT_HINTS = auto()
    LOOP_HINTS = auto()
    PARAMETER_HINTS = auto()


@remembered()
def _carried_by(form: Form) -> Carries | None:
    attributes, place = form.attributes, pointers_of(form)
    parameters = attributes.get("arg_attrs", ()) if isinstance(form.meaning, Function) else ()
    declared = declared_claims(form)
    tests = {
        Carries.CONTIGUITY: "contiguity" in declared and attributes["contiguity"] != 1,
        Carries.BUFFER_OFFSETS: place is not None and place.offsets is not None,
        Carries.MUST_EXECUTE: "ttg.must-execute" in declared,
        Carries.RESULT_HINTS: has_axis_claims(attributes),
        Carries.LOOP_HINTS: bool(claims_on_arguments(attributes)),
        Carries.PARAMETER_HINTS: any(has_axis_claims(getattr(p, "fields", {})) for p in parameters),
    }
    return Carries(sum(claim.value for claim, holds in tests.items() if holds)) or None


@remembered(4)
def _claiming_forms(module: Module) -> dict[Form, Carries]:
    called = called_functions(module)
    return {
        form: carried
        for form in module.forms
        if (carried := _carried_by(form))
        and (carried != Carries.PARAMETER_HINTS or form.attributes.get("sym_name") in called)
    }


def forms_that(claim: Carries, module: Module) -> set[Form]:
    return {form for form, carried in _claiming_forms(module).items() if carried & claim}


@module_rule(CONTIGUITY_RULE)
def contiguity(module: Module, context: Context) -> Iterable[Finding]:
    """An access with `contiguity = n` can move each `n` registers of a thread as one vector.

    The lowering of a buffer op or an asynchronous copy takes the attribute for its vector width.
    So in the op's layout, the mask must be equal over each vector, the addresses consecutive, and a
    pointer or a packed atomic aligned. The claim is checked when a pass sets it, and again whenever
    the layout, the addresses or the mask change.

    To fix it, lower the attribute when the layout or the mask changes. If the addresses come from a
    signed `%` or `//` of a number that can be negative, Triton's axis analysis is wrong
    (triton#7749): use `&`, or add a multiple of the divisor first.
    """
    # If a log has only the lowering, that is what takes the claim on trust, and has the blame.
    if context.is_lowering_input or not forms_that(Carries.CONTIGUITY, module):
        return ()
    from verifier.rules.claims.contiguity import check_contiguity

    return check_contiguity(module, context)


@module_rule(HINT_RULE)
def hints(module: Module, context: Context) -> Iterable[Finding]:
    """A `tt.divisibility`, `tt.contiguity` or `tt.constancy` that a pass adds or moves is true.

    A hint in the pass's input is a promise, which holds where its op runs. The rule checks a hint
    that is new on an op, on a loop's argument or on a parameter of a called function, and a hint
    whose value is now used outside the branch or loop in which it was promised.

    To fix it, drop the hint from an op that is hoisted, and derive a callee's hints from all its
    calls.
    """
    wanted = Carries.RESULT_HINTS | Carries.LOOP_HINTS | Carries.PARAMETER_HINTS
    if context.before is None or not forms_that(wanted, module):
        return ()
    from verifier.rules.claims.hints import check_hints

    return check_hints(module, context)


@module_rule(MUST_EXECUTE_RULE)
def must_execute(module: Module, context: Context) -> Iterable[Finding]:
    """A loop that a pass marks `ttg.must-execute` runs at least once.

    Loop fusion runs the body of such a loop without testing its bounds. The lower bound must be
    below the upper wherever the loop is reached, by a guard, an assume or the bounds themselves.
    """
    if context.before is None or not forms_that(Carries.MUST_EXECUTE, module):
        return ()
    from verifier.rules.claims.loops import check_must_execute

    return check_must_execute(module, context)


@module_rule(OFFSET_RULE)
def offsets(module: Module, context: Context) -> Iterable[Finding]:
    """The offsets that a pass gives a buffer op are not negative, and stay under 2 GiB.

    The hardware takes an unsigned byte offset of 32 bits, and a lane beyond 2 GiB reads zero or
    stores nothing. A base with `tt.pointer_range` promises the range, unless no input can keep that
    promise. A pass that has `no-index-overflow` need only show that no offset is negative.

    The rule also refutes a pass that narrows an offset which overflows on every input, so that no
    input meets `no-index-overflow`.

    To fix it, keep the access on pointers, or move the negative part of the offset into the base.
    """
    if context.before is None or not forms_that(Carries.BUFFER_OFFSETS, module):
        return ()
    from verifier.rules.claims.buffer_offsets import check_buffer_offsets

    return check_buffer_offsets(module, context)


def with_claims_checked(comparison: Comparison, after: Module, rules: Container[str]) -> Comparison:
    """The comparison, unless its proof ignores a claim whose rule is not among `rules`."""
    for claim, rule in _claims_left_to_rules(after) if comparison.values is Values.PROVED else ():
        if rule not in rules:
            message = f"{claim} is not checked, since the rule {rule} is left out"
            finding = Finding(rule, Verdict.UNKNOWN, message)
            return Comparison(Values.NOT_COVERED, (finding,), selected=False)
    return comparison


def _claims_left_to_rules(module: Module) -> Iterator[tuple[str, str]]:
    """Each claim that the prover does not look at, with a rule that checks it."""
    for form in module.forms:
        for key, claim in declared_claims(form).items():
            yield from ((key, rule) for rule in claim.rules.split() if not claim.is_promise)
    if forms_that(Carries.PARAMETER_HINTS, module):
        yield "a hint on a called function", HINT_RULE
    if forms_that(Carries.BUFFER_OFFSETS, module):
        yield "the range of a buffer op's offsets", OFFSET_RULE


def with_some_input(comparison: Comparison, after: Module, context: Context) -> Comparison:
    """The comparison, unless its proof takes offsets not to overflow where they always do."""
    is_assumed = context.assumptions.has_used(Assumption.NO_INDEX_OVERFLOW)
    if comparison.values is not Values.PROVED or not is_assumed:
        return comparison
    from verifier.rules.claims.overflow import unavoidable_overflow

    finding = unavoidable_overflow(after, context)
    return Comparison(Values(finding.verdict), (finding,)) if finding else comparison
