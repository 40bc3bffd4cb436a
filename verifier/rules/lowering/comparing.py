"""Compares a module with its lowered form, and words what was found."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from verifier.core.findings import Excerpt, Finding, Method, Values, Verdict
from verifier.core.source import Source
from verifier.encodings import LinearLayout, NoLayoutError, layout_of
from verifier.encodings.lookup import layout_in_37
from verifier.grammar.lowered.code import LoweredModule
from verifier.grammar.lowered.locations import Locations
from verifier.grammar.lowered.reader import read_lowered
from verifier.ir.module import Module, Op
from verifier.ir.types import TensorType
from verifier.ops.instructions import SetMode
from verifier.ops.meanings.control_flow import Call
from verifier.ops.meanings.on_tensors import scalar_of
from verifier.rules.comparison import VALUE_RULE, Comparison
from verifier.rules.lowering.faults import ADDRESS_RULE, ELEMENT_RULE, RACE_RULE, VECTOR_RULE, Fault
from verifier.rules.lowering.functions import FunctionWalker, Walk
from verifier.rules.lowering.labels import MOST_THREADS
from verifier.rules.lowering.matches import LOST, Match, is_token
from verifier.rules.lowering.races import Paths
from verifier.rules.lowering.segments import Segment, VectorClaim
from verifier.rules.lowering.threads import Threads, bits_of
from verifier.rules.lowering.values import UncheckedError
from verifier.rules.registry import Context
from verifier.targets.instructions.llvm import ASSERT_HELPER, WIDEST_SHARED_ACCESS
from verifier.targets.target import target_of

_MOST_SHARED_BYTES = 1 << 19
_MOST_NAMED = 12
_SIZES = {
    "ttg.num-warps": None,
    "ttg.total-num-warps": None,
    "ttg.threads-per-warp": 32,
    "ttg.num-ctas": 1,
    "ttg.shared": None,
}
_UNCERTIFIED = "a lowering is checked by running it for every thread, which is not stated to Z3"
_SATURATED = "the code sets a mode in which f16 does not overflow"
_HELP = {
    ELEMENT_RULE: "try another layout or release; `layoutcheck reduce` makes a bug report",
    VECTOR_RULE: "compute the offsets or the mask another way, such as from unsigned values",
    ADDRESS_RULE: "make any padding a multiple of 16 bytes, or try another release",
    RACE_RULE: "a tl.debug_barrier() between two ops orders their accesses",
}


@dataclass
class _Outcome:
    """The `faults` of a lowering, the ops that are `unchecked` and why, and any other `gaps`."""

    faults: list[tuple[Op, Fault]] = field(default_factory=list)
    unchecked: list[tuple[Op, str]] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    segments: list[Segment] = field(default_factory=list)


def compare_lowering(
    before: Module, after: Source, context: Context, is_faulty: bool
) -> Comparison:
    """Raises `InputError` if `after` cannot be read.

    If `before` `is_faulty` already, the lowering is blamed only for what lies within one op's code.
    """
    outcome = _outcome_of(before, after, is_faulty)
    _decide_claims(before, outcome, context, is_faulty)
    if outcome.faults:
        first: dict[object, tuple[Op, Fault]] = {}
        for op, fault in sorted(outcome.faults, key=lambda found: found[0].line):
            first.setdefault((op, fault.rule), (op, fault))
        return Comparison(
            Values.REFUTED, tuple(_refutation(before, after, *found) for found in first.values())
        )
    if outcome.unchecked or outcome.gaps:
        return Comparison(Values.UNKNOWN, (_what_is_left(before, after, outcome),))
    return Comparison(Values.PROVED, method=Method.PER_THREAD, uncertified=_UNCERTIFIED)


def checked_segments(before: Module, after: Source) -> list[Segment]:
    """The run of each op whose code was found and is right. `explain` counts what they cost."""
    return _outcome_of(before, after, is_faulty=False).segments


def _outcome_of(before: Module, after: Source, is_faulty: bool) -> _Outcome:
    lowered, threads = read_lowered(after), _threads_of(before)
    if threads is None:
        outcome = _Outcome(gaps=["a module that does not say how many threads it has"])
    else:
        outcome = _check(before, lowered, threads, is_faulty)
    if threads and outcome.faults and _differs_in_37(before):
        # A log does not name its release.
        older = _check(before, lowered, replace(threads, as_in_37=True), is_faulty)
        outcome = older if len(older.faults) < len(outcome.faults) else outcome
    return outcome


def _threads_of(module: Module) -> Threads | None:
    warps = module.attributes.get("ttg.num-warps")
    lanes = module.attributes.get("ttg.threads-per-warp", 32)
    size = module.attributes.get("ttg.shared", _MOST_SHARED_BYTES)
    if not isinstance(warps, int) or lanes not in (32, 64) or not isinstance(size, int):
        return None
    if not 0 < warps * lanes <= MOST_THREADS or warps & (warps - 1):
        return None
    ctas = module.attributes.get("ttg.num-ctas", 1)
    size, target = max(0, min(size, _MOST_SHARED_BYTES)), module.attributes.get("ttg.target", "")
    return Threads(warps, lanes, shared_size=size, ctas=ctas, target=str(target))


def _differs_in_37(module: Module) -> bool:
    types = {t for form in module.forms for t in form.result_types if isinstance(t, TensorType)}
    try:
        return any(layout_of(type_) is not layout_in_37(type_) for type_ in types)
    except NoLayoutError:
        return False


def walks_of(
    before: Module, lowered: LoweredModule, threads: Threads | None = None
) -> dict[str, Walk]:
    """Match the ops of each function with their code. `threads` are by default the module's."""
    threads, numbers = threads or _threads_of(before), {"": 0}
    assert threads is not None
    locations = Locations(before.source, numbers), Locations(lowered.source, numbers)
    used = {operand for op in before.ops for operand in op.operands}
    bodies = {name: op for name, op in before.functions.items() if op.regions and op.regions[0]}
    walks: dict[str, Walk] = {}
    for name in {**bodies, **lowered.functions}:
        if name not in before.functions and name == ASSERT_HELPER:
            continue
        if name not in bodies or name not in lowered.functions:
            walks[name] = Walk(gaps=[f"@{name}, which only one side has"])
            continue
        warps = bodies[name].form.attributes.get("ttg.num-warps", threads.warps)
        walker = FunctionWalker(lowered.functions[name], before.source, locations, used)
        walks[name] = walker.walk(bodies[name], replace(threads, warps=warps))
    return walks


def _check(before: Module, lowered: LoweredModule, threads: Threads, is_faulty: bool) -> _Outcome:
    outcome, walks = _Outcome(), walks_of(before, lowered, threads)
    for walk in walks.values():
        outcome.gaps += walk.gaps
        outcome.faults += [(m.plan.op, m.fault) for m in walk.matches if m.fault]
        outcome.unchecked += [(m.plan.op, m.reason) for m in walk.matches if m.reason is not None]
        outcome.segments += [m.segment for m in walk.matches if m.segment and not m.fault]
    matches = [match for walk in walks.values() for match in walk.matches]
    is_unsure = bool(outcome.gaps) or any(reason for _, reason in outcome.unchecked)
    doubted = {m.plan.op for m in matches if _may_have_lost_code(m, matches, is_unsure)}
    for walk in walks.values():
        doubted |= _after_lost_code(walk.matches, doubted)
    outcome.unchecked += [(op, f.message) for op, f in outcome.faults if op in doubted]
    outcome.faults = [(op, f) for op, f in outcome.faults if op not in doubted]
    outcome.gaps += _changed_sizes(before, lowered, threads)
    outcome.unchecked += [(op, _SATURATED) for op in _saturated_ops(before, lowered)]
    if not outcome.unchecked and not outcome.faults:
        # A branch may pass on what an unchecked op gave. Any other value must have been followed.
        outcome.unchecked += [
            (segment.op, f"{value.name} was not found in the code")
            for segment in outcome.segments
            for value, bound in zip(segment.op.operands, segment.operands, strict=True)
            if bound is None and not is_token(value)
        ]
    if threads.ctas != 1:
        outcome.gaps.append("all CTAs but the first")
    _order_accesses(before, walks, threads, outcome, is_faulty)
    return outcome


def _may_have_lost_code(match: Match, matches: list[Match], is_unsure: bool) -> bool:
    """Whether a fault may only be that the op's code was counted to an unchecked op, or to none."""
    if not match.fault or not (match.fault.is_missing_code or match.start == match.end):
        return False
    takers = (m for m in matches if m.reason is not None and m.start < m.end)
    return is_unsure or any(taker.plan.locations & match.plan.locations for taker in takers)


def _after_lost_code(matches: list[Match], doubted: set[Op]) -> set[Op]:
    """The faulty ops that may have been given the code of an earlier op of the same location."""
    lost: set[int] = set()
    found = set()
    for match in matches:
        if match.fault and not lost.isdisjoint(match.plan.locations):
            found.add(match.plan.op)
        if match.cost >= LOST or match.plan.op in doubted:
            lost |= match.plan.locations
    return found


def _saturated_ops(before: Module, lowered: LoweredModule) -> list[Op]:
    """The ops that a mode changes, which the code sets for its casts to fp8."""
    statements = (s for function in lowered.functions.values() for s in function.statements)
    sets_mode = any(type(statement.instruction) is SetMode for statement in statements)
    return list(filter(_may_overflow_f16, before.ops)) if sets_mode else []


def _may_overflow_f16(op: Op) -> bool:
    scalar = scalar_of(op.form)
    computes = scalar.domain != "bits" if scalar else op.form.spec.may_be_pure
    widens = bool(scalar) and bits_of(op.operands[0].type) < 16
    return computes and not widens and any(str(r.type.scalar) == "f16" for r in op.results)


def _changed_sizes(before: Module, lowered: LoweredModule, threads: Threads) -> list[str]:
    """The code is checked with the TTGIR's sizes, and launched with the lowered module's."""
    gaps = [
        f"the change of {name}"
        for name, default in _SIZES.items()
        if lowered.sizes.get(name, default) != before.attributes.get(name, default)
    ]
    launched = before.attributes.get("ttg.total-num-warps", threads.warps) * threads.warp_size
    gaps += [
        f"@{name}, which is compiled for {function.threads} threads"
        for name, function in lowered.functions.items()
        # AMD ignores this attribute, which older releases set for warps of 32.
        if function.threads not in (None, launched) and threads.warp_size == 32
    ]
    if (lowered.shared_alignment or WIDEST_SHARED_ACCESS) % WIDEST_SHARED_ACCESS:
        gaps.append(f"shared memory that is not aligned to {WIDEST_SHARED_ACCESS} bytes")
    if not lowered.is_launch_sized:
        gaps.append("shared memory that is declared with a size of its own")
    return gaps


def _order_accesses(
    before: Module, walks: dict[str, Walk], threads: Threads, outcome: _Outcome, is_faulty: bool
) -> None:
    called = {form.meaning.callee for form in before.forms if isinstance(form.meaning, Call)}
    callees = {name: walk.flow for name, walk in walks.items() if walk.flow and walk.takes_base}
    target = target_of(before)
    in_step = bool(target and target.has_lockstep_lanes)
    for name, walk in walks.items():
        for flow in ([] if name in called else [walk.flow]) + walk.partitions if walk.flow else ():
            try:
                for op, fault, certain, is_within_op in Paths(
                    flow, callees, threads, in_step
                ).hazards():
                    if certain and (is_within_op or not is_faulty):
                        outcome.faults.append((op, fault))
                    else:
                        outcome.unchecked.append((op, f"it may be that {fault.message}"))
            except UncheckedError as error:
                outcome.gaps.append(f"the races of @{name}: {error}")


def _decide_claims(before: Module, outcome: _Outcome, context: Context, is_faulty: bool) -> None:
    """Ask the analysis of axes what the code takes for granted of the TTGIR's values."""
    for segment in outcome.segments:
        for assumption in segment.assumed:
            context.assumptions.use(assumption)
    claims = [(segment.op, claim) for segment in outcome.segments for claim in segment.claims]
    if not claims:
        return
    from verifier.prover.axes.analysis import AxisAnalysis

    axes = AxisAnalysis(before, context.solver, context.assumptions)
    for op, claim in claims:
        if isinstance(claim, VectorClaim):
            ask = axes.consecutive_addresses if claim.is_only_spacing else axes.vector_access
            decision = ask(op, claim.layout, claim.width)
            message = f"it accesses {claim.width} elements from one address, but {decision.reason}"
            fault = Fault(
                VECTOR_RULE, message, ((claim.line, "this access"),), {"width": claim.width}
            )
            is_wrong, doubt = False, f"vectors of {claim.width} are not proved: {decision.reason}"
        else:
            decision = axes.equal_elements(op, claim.value, claim.layout, claim.pairs)
            fault, is_wrong = claim.fault, claim.looks_wrong
            doubt = (
                f"its code takes some registers for equal, which is not proved: {decision.reason}"
            )
        if decision.verdict is Verdict.PROVED:
            for assumption, detail in decision.assumed:
                context.assumptions.use(assumption, detail)
        elif is_faulty and not is_wrong:
            outcome.unchecked.append((op, doubt))
        elif witness := decision.witness:
            facts = {**_holder(witness.location, claim.layout), **fault.facts, **witness.as_json()}
            outcome.faults.append((op, replace(fault, facts=facts, notes=witness.notes())))
        elif is_wrong:
            outcome.faults.append((op, fault))
        else:
            outcome.unchecked.append((op, doubt))


def _holder(location: Mapping[str, int], layout: LinearLayout) -> dict[str, int]:
    if not location:
        return {}
    thread = location.get("warp", 0) * layout.count("lane") + location.get("lane", 0)
    return {"thread": thread, "register": location.get("register", 0)}


def _refutation(before: Module, after: Source, op: Op, fault: Fault) -> Finding:
    excerpts = [before.excerpt(op)]
    if fault.other:
        excerpts.append(before.excerpt(fault.other, "the other op"))
    code = [_code_excerpt(after, line, label) for line, label in fault.lines if line]
    facts = {"op": op.name, **fault.facts}
    if code:
        facts |= {"instruction": code[0].text.strip(), "instruction_line": code[0].line}
    return Finding(
        fault.rule,
        Verdict.REFUTED,
        f"this {op.name} is lowered wrongly: {fault.message}",
        (*excerpts, *code),
        notes=fault.notes,
        help=_HELP[fault.rule],
        counterexample=facts,
        function=before.function_at(op.line),
        lowered=after,
    )


def _code_excerpt(after: Source, line: int, label: str) -> Excerpt:
    """A line of the lowered code, with the type of a struct cut short."""
    excerpt = Excerpt.of(after, line, label)
    return replace(
        excerpt, text=re.sub(r"(struct<\((?:[^,()]+, ){2})[^()]{20,}", r"\1...", excerpt.text)
    )


def _what_is_left(before: Module, after: Source, outcome: _Outcome) -> Finding:
    kinds = sorted({op.name for op, reason in outcome.unchecked if not reason})
    doubts: dict[tuple[str, str], Op] = {}
    for op, reason in outcome.unchecked:
        if reason:
            doubts.setdefault((op.name, reason), op)
    first_line = before.source.first_line
    parts = [
        f"{name} on line {first_line + op.line} ({reason})" for (name, reason), op in doubts.items()
    ]
    parts += [
        re.sub(r"\{(\d+)\}", lambda n: str(after.first_line + int(n[1])), gap)
        for gap in outcome.gaps
    ]
    parts[_MOST_NAMED:] = [f"{len(parts) - _MOST_NAMED} more"] * (len(parts) > _MOST_NAMED)
    ops = [*doubts.values(), *(op for op, _ in outcome.unchecked)]
    return Finding(
        VALUE_RULE,
        Verdict.UNKNOWN,
        f"not checked: {'; '.join([', '.join(kinds)] * bool(kinds) + parts)}",
        tuple(before.excerpt(op) for op in ops[:1]),
        function=before.function_at(ops[0].line) if ops else None,
    )
