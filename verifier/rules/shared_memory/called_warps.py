"""Whether each function that is called numbers its warps as its callers do."""

from __future__ import annotations

from collections.abc import Iterator

from verifier.core.findings import Finding
from verifier.ir.module import Module, Op
from verifier.ops.functions import entry_functions
from verifier.ops.meanings.control_flow import Call, Fork
from verifier.ops.spec import integer
from verifier.rules.shared_memory.obligations import doubt_at
from verifier.rules.shared_memory.rule import WARP_OFFSET


def misnumbered_calls(module: Module) -> Iterator[Finding]:
    """A doubt for each function whose first warp may not get the number 0."""
    waiting = [(module.functions[name], 0) for name in entry_functions(module)]
    for function, first in waiting:
        warps = integer(function.form, "ttg.num-warps") or integer(
            module.root.form, "ttg.num-warps"
        )
        offset = integer(function.form, WARP_OFFSET)
        if offset is not None and (first - offset) % (warps or 1):
            message = f"this function starts at warp {first}, and its {WARP_OFFSET} is {offset}"
            yield doubt_at(module, "partition-warps-overlap", function, message)
        for name, start in _calls(function, first):
            if name in module.functions and (module.functions[name], start) not in waiting:
                waiting.append((module.functions[name], start))


def _calls(op: Op, first: int) -> Iterator[tuple[str, int]]:
    """The callee of each call in the op, with the first warp that runs the call."""
    meaning, starts = op.form.meaning, op.form.attributes.get("warpGroupStartIds")
    if isinstance(meaning, Call):
        yield meaning.callee, first
    starts = starts if isinstance(meaning, Fork) and isinstance(starts, tuple) else ()
    for index, region in enumerate(op.regions):
        start = starts[index - 1] if 0 < index <= len(starts) else first
        for inner in (each for block in region for each in block.ops):
            yield from _calls(inner, start if isinstance(start, int) else first)
