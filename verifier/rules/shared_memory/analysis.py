"""Runs a check on a module: over all runs to prove it, and on single runs to refute it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from functools import cached_property
from typing import NamedTuple

from verifier.core.caches import remembered
from verifier.ir.module import Module, Op
from verifier.ops.functions import entry_functions
from verifier.ops.meanings.on_tensors import Constant
from verifier.rules.shared_memory.events import Access, Check, Conflict, Stage
from verifier.rules.shared_memory.extents import Memory
from verifier.rules.shared_memory.numbers import LARGE_RUN, Inputs
from verifier.rules.shared_memory.sameness import walk_alike
from verifier.rules.shared_memory.slices import Depth, Slicer, unwalked_region
from verifier.rules.shared_memory.walker import OutOfWorkError, Walker

# In steps of a walk. The first bound grows with the module, which a walk passes about twice.
_WORK_PER_OP, _LEAST_WORK = 20, 30_000
_RUNS, _WORK_OF_RUN, _WORK_OF_RUNS = 40, 2_000, 160_000

MakeCheck = Callable[[], Check]


class SampledRun(NamedTuple):
    """The events of a function on one input. They are all of them if it `is_whole`."""

    inputs: Inputs
    stages: list[Stage]
    is_whole: bool


class Analysis:
    """The walks of one module. With global memory, they also follow pointers."""

    def __init__(self, module: Module, with_global: bool) -> None:
        self.module = module
        self._slicers = {depth: Slicer(module, depth, with_global) for depth in Depth}
        self._stages: dict[tuple[Op, Depth], list[Stage] | None] = {}
        self._suspects: dict[tuple[Op, Hashable], list[Conflict] | None] = {}
        self._trusting: set[Op] = set()  # the functions whose finest graph trusts counters
        self._assuming: set[tuple[Op, Hashable]] = set()
        self.passed: set[Hashable] = set()  # the checks that no run of any function fails
        self.is_small = True  # whether every walk stayed far within its bound

    @cached_property
    def entries(self) -> list[Op]:
        return [self.module.functions[name] for name in entry_functions(self.module)]

    def stages(self, function: Op, depth: Depth = Depth.CONSTANTS) -> list[Stage] | None:
        """A graph that covers every run. None if it grew too large, or would miss an access."""
        if unwalked_region(self.module):
            return None
        if (function, depth) not in self._stages:
            work = _LEAST_WORK + _WORK_PER_OP * len(self.module.ops)
            walker = Walker(self._slicers[depth], work)
            try:
                walker.walk(function)
                self._stages[function, depth] = walker.stages
            except OutOfWorkError:
                self._stages[function, depth] = None
            if walker.trusts_counters:
                self._trusting.add(function)
            self.is_small &= work - walker.work < _LEAST_WORK // 4
        return self._stages[function, depth]

    def suspects(self, function: Op, name: Hashable, make: MakeCheck) -> list[Conflict] | None:
        """The conflicts that cannot be ruled out, or None if the function has no graph."""
        if (function, name) not in self._suspects:
            coarse = self.stages(function)
            found = None if coarse is None else make().run(coarse)
            if found and (fine := self.stages(function, Depth.INDICES)) is not None:
                found = make().run(fine)
                if function in self._trusting:
                    self._assuming.add((function, name))
            self._suspects[function, name] = found
        return self._suspects[function, name]

    def trusts_counters(self, function: Op, name: Hashable) -> bool:
        """Whether the `suspects` of that name are complete only if no counter overflows."""
        return (function, name) in self._assuming

    def runs(self, function: Op) -> Iterator[SampledRun]:
        left = _WORK_OF_RUNS
        for number in range(_RUNS):
            # One run gets enough work to get past a long loop.
            work = left // 2 if number == LARGE_RUN else min(left, _WORK_OF_RUN)
            run, spent = self._run(function, Inputs(number, self._constants), work)
            left -= spent
            if run.stages:
                yield run

    def rerun(self, function: Op, inputs: Inputs) -> SampledRun:
        """A run on the inputs of a run of another module."""
        return self._run(function, Inputs(inputs.number, inputs.constants), _WORK_OF_RUNS // 2)[0]

    def _run(self, function: Op, inputs: Inputs, work: int) -> tuple[SampledRun, int]:
        walker = Walker(self._slicers[Depth.RUN], work, inputs)
        try:
            walker.walk(function)
        except OutOfWorkError:
            return SampledRun(inputs, walker.stages, False), work - walker.work
        return SampledRun(inputs, walker.stages, True), work - walker.work

    def witnesses(self, function: Op, make: MakeCheck) -> tuple[list[Conflict], Inputs] | None:
        """The sure conflicts of the first run that has any."""
        for run in self.runs(function):
            conflicts = make().run(run.stages)
            if run.inputs.number != LARGE_RUN:
                # A kernel that fills a pipeline by hand may need sizes that it does not state.
                conflicts = [each for each in conflicts if not each.is_in_flight]
            if conflicts := distinct(conflicts):
                return conflicts, run.inputs
        return None

    @cached_property
    def _constants(self) -> list[int]:
        meanings = (form.meaning for form in self.module.forms)
        values = {each.value for each in meanings if isinstance(each, Constant)}
        return sorted(value for value in values if isinstance(value, int) and 0 < value < 1 << 16)


@remembered(4)
def analysis_of(module: Module, with_global: bool) -> Analysis:
    return Analysis(module, with_global)


def passes_as_before(
    rule: Hashable, before: Module | None, after: Module, with_fences: bool
) -> bool:
    """Whether the before is known to pass the check, and the after's walks would be the same."""
    if before is None or rule not in (old := analysis_of(before, False)).passed:
        return False
    return old.is_small and not unwalked_region(after) and walk_alike(before, after, with_fences)


class Entry(NamedTuple):
    """An entry point, and the walks of its module."""

    analysis: Analysis
    function: Op


def entries_of_both(
    before: Module, after: Module, with_global: bool
) -> Iterator[tuple[Entry, Entry]]:
    """The after's entry points, each with the before's function of its name."""
    old, new = (analysis_of(module, with_global) for module in (before, after))
    for function in new.entries:
        earlier = before.functions.get(function.form.attributes["sym_name"])
        if earlier is not None and earlier.regions[0]:
            yield Entry(old, earlier), Entry(new, function)


def distinct(conflicts: list[Conflict]) -> list[Conflict]:
    """The sure conflicts, less those that share an op with an earlier one: one fault makes many."""
    found, seen = [], set[Op]()
    for conflict in conflicts:
        if conflict.is_sure:
            if seen.isdisjoint(ops := (conflict.first.op, conflict.second.op)):
                found.append(conflict)
            seen.update(ops)
    return found


def kind_of(conflict: Conflict) -> Hashable:
    """What a conflict is called in any snapshot: the kinds of its two accesses."""
    return kind_of_access(conflict.first), kind_of_access(conflict.second)


def kind_of_access(access: Access) -> Hashable:
    allocation, form = access.view.allocation, access.op.form
    argument = allocation.start if allocation.memory is Memory.GLOBAL else None
    types = tuple(type_.erased for type_ in (*form.operand_types[:1], *form.result_types))
    return form.name, types, access.use.position, allocation.memory, argument


def kinds_of(conflicts: list[Conflict]) -> Counter[Hashable]:
    """How many pairs of ops have each kind of conflict."""
    pairs = {(each.first.op, each.second.op, kind_of(each)) for each in conflicts}
    return Counter(kind for _, _, kind in pairs)
