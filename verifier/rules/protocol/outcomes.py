"""What is known of each function's protocol, and what a pass run is to blame for.

Most passes leave the asynchronous ops as they are. Such a pass is proved only if it keeps what they
do, so its output is explored only when that proof fails. Nor does any pass whose values are proved
answer for a doubt: the proof either matches each wait, or has shown both sides sound. The exception
is a pass that changes the function's `exposure` or its `late_waits`: no such proof sees either.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

from verifier.core.assumptions import Assumption
from verifier.core.caches import remembered
from verifier.core.findings import Finding, Verdict
from verifier.ir.module import Form, Module, Op
from verifier.ir.types import MemDescType
from verifier.ops.functions import called_functions, parameters_of
from verifier.ops.meanings.asynchronous import Issue
from verifier.ops.signature import Operand
from verifier.prover.protocol.analysis import Doubt, Sound, analyse, skeleton_of
from verifier.prover.protocol.footprints import only_orders
from verifier.rules.notes import notes
from verifier.rules.protocol.exposure import Exposure, exposure_of
from verifier.rules.protocol.finding import RULE, finding_of
from verifier.rules.protocol.late_waits import late_waits
from verifier.rules.protocol.search import find_witness
from verifier.rules.registry import Context

# A violation that the explorer met is likely real. Where it only could not follow, one is rare.
_STEPS_AFTER_A_VIOLATION, _STEPS_OTHERWISE = 60_000, 6_000
# The others are about global memory, and only a synchronous form needs them.
_ON_WAITS = frozenset((Assumption.NO_INDEX_OVERFLOW, Assumption.NO_SKIPPED_COPIES))


class _Outcome(NamedTuple):
    """With no `doubt` the protocol is sound. It was found in this module if it `is_own`."""

    outline: list[str]
    exposure: Exposure
    doubt: Doubt | None
    is_refuted: bool
    is_own: bool = True


_OUTCOMES: WeakKeyDictionary[Module, dict[str, _Outcome]] = notes()


def check(module: Module, context: Context) -> Iterator[Finding]:
    earlier = _OUTCOMES.get(context.before, {}) if context.before else {}
    outcomes = _OUTCOMES[module] = {}
    is_compared = context.pass_name is not None and context.compares_values
    for name, function in module.functions.items():
        ops = module.ops if len(module.functions) == 1 else list(function.walk())
        steps = {op: step for op in ops if (step := _outline(op.form))}
        outline, was = list(steps.values()), earlier.get(name)
        exposure = exposure_of(module, function, ops, steps) if steps else Exposure()
        exposure += late_waits(function, ops, steps)
        is_same = was is not None and was.outline == outline
        is_exposed = not exposure <= (was.exposure if was and is_same else Exposure())
        if was and (was.is_refuted or (is_same and is_compared and not is_exposed)):
            outcomes[name] = was._replace(outline=outline, exposure=exposure, is_own=False)
        elif outline and context.standalone and _is_fragment(module, name):
            context.skipped["asynchronous protocols of functions that no kernel calls"] += 1
        elif outline:
            doubt, finding = _decide(module, function)
            if context.standalone and not doubt:
                doubt = _doubt_if_alone(function, _sound(module, function), context)
            outcomes[name] = _Outcome(outline, exposure, doubt, finding is not None)
            if finding:
                yield finding
            elif doubt is None:
                context.proved[RULE] += 1
                if context.standalone or (context.before and is_exposed):
                    for assumption in _sound(module, function).assumptions & _ON_WAITS:
                        context.assumptions.use(assumption)
            else:
                if not context.standalone:
                    context.skipped["asynchronous protocols that could not be decided"] += 1
                is_new = not is_same or (doubt.is_violation and not (was and was.doubt))
                is_due = is_exposed or (is_new and not is_compared)
                if context.standalone or (context.before and is_due):
                    context.undecided.append(_undecided(module, doubt))


def check_unproved(module: Module) -> Finding | None:
    """A fault of a pass's output that `check` left to the proof of its values, which has failed."""
    outcomes = _OUTCOMES.get(module, {})
    for name, outcome in outcomes.items():
        if not outcome.is_own and not outcome.is_refuted:
            doubt, finding = _decide(module, module.functions[name])
            outcomes[name] = outcome._replace(
                doubt=doubt, is_refuted=finding is not None, is_own=True
            )
            if finding:
                return finding
    return None


def _doubt_if_alone(function: Op, sound: Sound, context: Context) -> Doubt | None:
    """What the check of a pass would answer for, where a module has no pass."""
    if sound.awaits_pipeliner:
        return Doubt(function, "has an MMA whose wait the pipeliner is still to add")
    lacking = sorted(sound.assumptions & _ON_WAITS & context.withdrawn)
    return Doubt(function, f"needs the assumption {lacking[0]}") if lacking else None


def _is_fragment(module: Module, name: str) -> bool:
    """Whether the function never runs here: nothing calls it, and no launch can pass a buffer."""
    types = (parameter.type for parameter in parameters_of(module.functions[name]))
    return any(type(each) is MemDescType for each in types) and name not in called_functions(module)


def _decide(module: Module, function: Op) -> tuple[Doubt | None, Finding | None]:
    """A function that is called gets no witness: its caller may wait for it."""
    if not isinstance(doubt := analyse(module, function), Doubt):
        return None, None
    skeleton, name = skeleton_of(module, function), function.form.attributes["sym_name"]
    if isinstance(skeleton, Doubt) or name in called_functions(module):
        return doubt, None
    steps = _STEPS_AFTER_A_VIOLATION if doubt.is_violation else _STEPS_OTHERWISE
    witness = find_witness(module, skeleton, steps)
    return doubt, finding_of(module, witness) if witness else None


def _sound(module: Module, function: Op) -> Sound:
    sound = analyse(module, function)
    assert isinstance(sound, Sound)
    return sound


def _undecided(module: Module, doubt: Doubt) -> Finding:
    excerpt = module.excerpt(doubt.op)
    message = f"the waits could not be shown to suffice: {doubt.spelt(module)}"
    return Finding(RULE, Verdict.UNKNOWN, message, (excerpt,))


@remembered(50_000)
def _outline(form: Form) -> str | None:
    """What an op is to a protocol, whatever its operands; None if it is nothing."""
    meaning = form.meaning
    if isinstance(meaning, Issue):
        return f"{type(meaning.work).__name__} {meaning.queue} {len(meaning.arrivals)}"
    if not only_orders(form):
        return None
    counts = {key: n for key, n in vars(meaning).items() if not isinstance(n, Operand)}
    return f"{type(meaning).__name__} {counts}"
