"""Decides the rules that are checks over events, and says what a pass run leaves undecided."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from verifier.core.findings import Finding, Verdict
from verifier.ir.module import Module, Op
from verifier.ops.conduct import Agent
from verifier.rules.registry import Context
from verifier.rules.shared_memory.allocations import SIZE
from verifier.rules.shared_memory.analysis import MakeCheck, analysis_of, kind_of, kinds_of
from verifier.rules.shared_memory.clusters import ClusterRaces
from verifier.rules.shared_memory.events import Conflict
from verifier.rules.shared_memory.liveness import Lifetimes, Overlaps
from verifier.rules.shared_memory.ordering import ProxyFences, Races
from verifier.rules.shared_memory.rule import DEALLOC, OVERLAP, RACE
from verifier.rules.shared_memory.wording import conflict_finding


def check_of(rule: str, module: Module, ignores_fences: bool = False) -> MakeCheck:
    if rule in (DEALLOC, OVERLAP):
        return Lifetimes if rule == DEALLOC else Overlaps
    if rule == RACE:
        return partial(Races, module, ignores_fences)
    # Up to 3.6, Triton meant to have no fence after a copy through pointers. 3.9 prints sizes.
    is_recent = any(SIZE in form.attributes for form in module.forms)
    return partial(ProxyFences, is_recent, ignores_fences)


def decide(rule: str, module: Module, context: Context, is_due: bool) -> Iterator[Finding]:
    """The refutations of `rule`. A doubt is the run's if the rule `is_due`, or the doubt is new."""
    analysis, make = analysis_of(module, False), check_of(rule, module)
    is_made_up = rule == OVERLAP and context.standalone
    for function in analysis.entries:
        suspects = analysis.suspects(function, rule, make)
        may_refute = suspects is None or any(suspect.is_sure for suspect in suspects)
        if suspects == []:
            context.proved[rule] += 1
        elif found := analysis.witnesses(function, make) if may_refute else None:
            conflicts = filter(_loses_used_data, found[0]) if is_made_up else found[0]
            yield from (conflict_finding(module, rule, each, found[1]) for each in conflicts)
        elif suspects is None:
            context.undecided.append(too_many_paths(module, rule, function))
        elif new := suspects if is_due else _new(rule, suspects, function, context.before):
            context.undecided.append(conflict_finding(module, rule, new[0], None))


def _loses_used_data(conflict: Conflict) -> bool:
    """Whether a load finds a store in place of another: the one overlap of a lone module."""
    accesses = conflict.first, conflict.second, conflict.reader
    return all(each and each.use.agent is Agent.OWNERS and not each.use.queue for each in accesses)


def _new(
    rule: str, suspects: list[Conflict], function: Op, before: Module | None
) -> list[Conflict]:
    earlier = before.functions.get(function.form.attributes["sym_name"]) if before else None
    if before is None or earlier is None or not earlier.regions[0]:
        return suspects
    old = analysis_of(before, False).suspects(earlier, rule, check_of(rule, before))
    gained = kinds_of(suspects) - kinds_of(old or [])
    return [suspect for suspect in suspects if kind_of(suspect) in gained]


def doubt_at(module: Module, rule: str, op: Op, message: str) -> Finding:
    excerpt = module.excerpt(op)
    return Finding(rule, Verdict.UNKNOWN, message, (excerpt,))


def too_many_paths(module: Module, rule: str, function: Op) -> Finding:
    doubt = f"{function.form.attributes['sym_name']} has too many paths to check {rule}"
    return doubt_at(module, rule, function, doubt)


def unchecked_races(module: Module, has_offsets: bool) -> Iterator[Finding]:
    """Why the module may have races that `Races` does not see: no offsets, or several CTAs."""
    if not has_offsets:
        yield doubt_at(
            module, RACE, module.root, "no buffer has an offset, so races are not checked"
        )
    elif module.attributes.get("ttg.num-ctas", 1) != 1:
        analysis = analysis_of(module, False)
        for function in analysis.entries:
            for conflict in (analysis.suspects(function, ClusterRaces, ClusterRaces) or [])[:1]:
                first, second = (
                    f"the {access.op.name} on line {module.source.first_line + access.op.line}"
                    for access in conflict[:2]
                )
                later = "the end of the kernel" if conflict.first is conflict.second else second
                message = f"no cluster barrier stands between {first} and {later}"
                yield doubt_at(module, RACE, conflict.second.op, f"{message}: two CTAs may race")
