"""Decides the rules that are checks over events, and says what a pass run leaves undecided."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from functools import partial

from verifier.core.assumptions import Assumption
from verifier.core.findings import Finding, Verdict
from verifier.ir.module import Module, Op
from verifier.ops.conduct import SIGNALLED, Agent, conduct_of
from verifier.rules.registry import Context
from verifier.rules.shared_memory.allocations import SIZE
from verifier.rules.shared_memory.analysis import Entry, MakeCheck, analysis_of, passes_as_before
from verifier.rules.shared_memory.clusters import (
    ClusterProxyFences,
    ClusterRaces,
    left_to_mbarriers,
)
from verifier.rules.shared_memory.correspondence import may_trade_work, only_gains_fences
from verifier.rules.shared_memory.events import Conflict
from verifier.rules.shared_memory.late_waits import LateWaits
from verifier.rules.shared_memory.liveness import Lifetimes, Overlaps
from verifier.rules.shared_memory.ordering import ProxyFences, Races, TensorMemoryWaits
from verifier.rules.shared_memory.rule import (
    CLUSTER,
    CLUSTER_PROXY,
    DEALLOC,
    OVERLAP,
    PROXY,
    RACE,
    TENSOR_WAIT,
)
from verifier.rules.shared_memory.sameness import walk_alike
from verifier.rules.shared_memory.slices import unwalked_region
from verifier.rules.shared_memory.wording import conflict_finding

_COUNTERS = "no counter whose remainder picks a buffer overflows"
_PHASES = "no arithmetic that picks a slot or a phase, or decides a wait, overflows"


def check_of(rule: str, module: Module, ignores_fences: bool = False) -> MakeCheck:
    if rule in (DEALLOC, OVERLAP):
        return Lifetimes if rule == DEALLOC else Overlaps
    if rule == RACE:
        return partial(Races, module, ignores_fences)
    # Up to 3.6, Triton meant to have no fence after a copy through pointers. 3.9 prints sizes.
    is_recent = any(SIZE in form.attributes for form in module.forms)
    return partial(ProxyFences, is_recent, ignores_fences)


def suspects_of(
    entry: Entry, name: Hashable, make: MakeCheck, context: Context
) -> list[Conflict] | None:
    """The entry's suspects, for a proof. What ruling out the rest assumes goes to the `context`."""
    analysis, function = entry
    found = analysis.suspects(function, name, make)
    if analysis.trusts_counters(function, name):
        context.assumptions.use(Assumption.NONNEGATIVE_ARGUMENTS, _COUNTERS)
    return found


def _passes(
    name: Hashable, make: MakeCheck, module: Module, context: Context, with_fences: bool
) -> bool:
    """Whether no function has a suspect, under no assumption."""
    analysis = analysis_of(module, False)
    if passes_as_before(name, context.before, module, with_fences) or all(
        analysis.suspects(function, name, make) == []
        and not analysis.trusts_counters(function, name)
        for function in analysis.entries
    ):
        analysis.passed.add(name)
    return name in analysis.passed


def decide(rule: str, module: Module, context: Context, is_due: bool) -> Iterator[Finding]:
    """The refutations of `rule`. A doubt is the run's if the rule `is_due`, or the walk changed."""
    analysis, make = analysis_of(module, False), check_of(rule, module)
    is_made_up, is_order = rule == OVERLAP and context.standalone, rule not in (OVERLAP, DEALLOC)
    if _passes(rule, make, module, context, is_order):
        context.proved[rule] += len(analysis.entries)
        return
    for function in analysis.entries:
        suspects = suspects_of(Entry(analysis, function), rule, make, context)
        may_refute = suspects is None or any(suspect.is_sure for suspect in suspects)
        if suspects == []:
            context.proved[rule] += 1
            continue
        if found := analysis.witnesses(function, make) if may_refute else None:
            conflicts = filter(_loses_used_data, found[0]) if is_made_up else found[0]
            yield from (conflict_finding(module, rule, each, found[1]) for each in conflicts)
            if not context.before:  # else these faults may be old, and hide a new one
                continue
        if suspects is None:
            context.undecided.append(not_walked(module, rule, function))
        elif is_due or not keeps_accesses(context.before, module, is_order):
            # That the before had a doubt excuses nothing: only the after's may be a real fault.
            context.undecided.append(conflict_finding(module, rule, suspects[0], None))


def late_waits(module: Module, context: Context) -> Iterator[Finding]:
    """The buffers that may take the bytes of work which an mbarrier has yet to report."""
    uses = (use for form in module.forms for use in conduct_of(form).uses)
    if all(use.queue is not SIGNALLED for use in uses):
        return
    analysis, make = analysis_of(module, False), partial(LateWaits, module)
    if _passes(LateWaits, make, module, context, with_fences=False):
        return
    if not keeps_accesses(context.before, module, with_fences=False):
        for function in analysis.entries:
            if suspects := suspects_of(Entry(analysis, function), LateWaits, make, context):
                from verifier.rules.shared_memory.idle_buffers import prove_idle

                if (assumptions := prove_idle(module, function, suspects)) is None:
                    yield conflict_finding(module, OVERLAP, suspects[0], None)
                for assumption in assumptions or ():
                    if assumption is Assumption.NO_INDEX_OVERFLOW:  # named as for a ring's slots
                        context.assumptions.use(Assumption.NONNEGATIVE_ARGUMENTS, _PHASES)
                    else:
                        context.assumptions.use(assumption)


def keeps_accesses(before: Module | None, after: Module, with_fences: bool) -> bool:
    """Whether each conflict of the after is one of the before, and spoils the same data."""
    if before is None or not walk_alike(before, after, with_fences):
        return False
    return not may_trade_work(before, after)


def _loses_used_data(conflict: Conflict) -> bool:
    """Whether a load finds a store in place of another: the one overlap of a lone module."""
    accesses = conflict.first, conflict.second, conflict.reader
    return all(each and each.use.agent is Agent.OWNERS and not each.use.queue for each in accesses)


def doubt_at(module: Module, rule: str, op: Op, message: str) -> Finding:
    excerpt = module.excerpt(op)
    return Finding(rule, Verdict.UNKNOWN, message, (excerpt,))


def not_walked(module: Module, rule: str, function: Op) -> Finding:
    """The doubt about a function that has no graph."""
    if op := unwalked_region(module):
        return doubt_at(module, rule, op, f"{rule} does not follow the regions of {op.name}")
    doubt = f"{function.form.attributes['sym_name']} has too many paths to check {rule}"
    return doubt_at(module, rule, function, doubt)


NEVER_SURE: dict[str, MakeCheck] = {
    CLUSTER: ClusterRaces,
    CLUSTER_PROXY: ClusterProxyFences,
    TENSOR_WAIT: TensorMemoryWaits,
}


def missing_fences(fence: str, module: Module, context: Context, is_due: bool) -> Iterator[Finding]:
    """The places that may lack a `fence`, if that `is_due` or the walk changed."""
    if not is_due and keeps_accesses(context.before, module, with_fences=True):
        return
    analysis = analysis_of(module, False)
    for function in analysis.entries:
        suspects = suspects_of(Entry(analysis, function), fence, NEVER_SURE[fence], context)
        if suspects is None:
            yield not_walked(module, RACE, function)
        elif suspects:
            yield missing_fence(fence, RACE, module, suspects[0])
        elif fence == CLUSTER and context.before and not is_due:
            doubt = unfollowed_protocol(RACE, context.before, Entry(analysis, function))
            yield from filter(None, [doubt])


def assume_phases(module: Module, context: Context) -> Iterator[Finding]:
    """Takes a cluster's mbarriers to be used rightly, if the membar pass only adds fences to them.

    No pass that makes or changes them is proved, so in a log that is they are the kernel's own.
    """
    ops = (op for op in module.ops if any(use.is_mbarrier for use in conduct_of(op.form).uses))
    if (op := next(ops, None)) is None:
        return
    before = context.before
    if before and (before is module or only_gains_fences(before, module)):
        context.assumptions.use(Assumption.CLUSTER_PHASES)
    else:
        doubt = "a cluster's mbarriers are not followed, and the pass does more than add barriers"
        yield doubt_at(module, RACE, op, doubt)


def narrow_fences(module: Module, context: Context, is_due: bool) -> Iterator[Finding]:
    """The accesses to other CTAs that may lack a proxy fence for the whole cluster."""
    if is_due or not keeps_accesses(context.before, module, with_fences=True):
        analysis, make = analysis_of(module, False), partial(ClusterProxyFences, is_stated=True)
        for function in analysis.entries:
            if suspects := suspects_of(
                Entry(analysis, function), ClusterProxyFences, make, context
            ):
                yield missing_fence(CLUSTER_PROXY, PROXY, module, suspects[0])


def unfollowed_protocol(rule: str, before: Module, after: Entry) -> Finding | None:
    """A doubt if mbarriers order the after's CTAs, unless the after only gains fences."""
    module, stages = after.analysis.module, after.analysis.stages(after.function)
    op = left_to_mbarriers(stages or [])
    if op is None or only_gains_fences(before, module, False):
        return None
    doubt = f"only mbarriers show when {op.name} is over in other CTAs, and they are not followed"
    return doubt_at(module, rule, op, doubt)


def missing_fence(fence: str, rule: str, module: Module, conflict: Conflict) -> Finding:
    first, second = (
        f"the {access.op.name} on line {module.source.first_line + access.op.line}"
        for access in conflict[:2]
    )
    if conflict.first is conflict.second:
        second = "the end of the kernel" if fence == CLUSTER else "the next signal to other warps"
    message = f"no {fence} stands between {first} and {second}"
    racers = "two CTAs" if fence == CLUSTER else "the two"
    return doubt_at(module, rule, conflict.second.op, f"{message}: {racers} may race")


def without_offsets(module: Module, context: Context, is_due: bool) -> Iterator[Finding]:
    """A doubt if barriers are due, or the rewrite does more than add some."""
    if is_due or (context.before and not only_gains_fences(context.before, module, True)):
        doubt = "no buffer has an offset, so races are not checked"
        yield doubt_at(module, RACE, module.root, doubt)
