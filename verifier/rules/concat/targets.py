"""The warning on a merged buffer for a target that the pass is not meant for."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from verifier.core.findings import Excerpt, Finding, Verdict
from verifier.ir.attributes import Named
from verifier.ir.module import Module, Op, Value
from verifier.ops.meanings.on_memrefs import Copy
from verifier.prover.symbolic.allocs import private_views, written_view
from verifier.rules.concat import pages as rules
from verifier.targets.ascend import ASCEND, CHIPS_THAT_MERGE


def on_target(module: Module, before: Module | None = None) -> Iterator[Finding]:
    """A warning for each merged buffer. With a `before`, only where a function lost a buffer."""
    target = module.attributes.get(ASCEND.attribute)
    target = target.params[0] if isinstance(target, Named) and target.params else target
    if not isinstance(target, str) or target.startswith(CHIPS_THAT_MERGE):
        return
    for name, function in module.functions.items():
        copies = _copies(function)
        if before and len(copies) >= len(_copies(before.functions[name])):
            continue
        for alloc, count in copies.items():
            if count > 1:
                yield Finding(
                    rules.TARGET,
                    Verdict.PROVED,
                    f"a buffer is merged for {target}, which is neither a 910_95 nor a 950",
                    (
                        Excerpt.of(
                            module.source, alloc.line, f"{count} copies share it", alloc.name
                        ),
                    ),
                    notes=("on 910_9362 the generated code is known to lose one of the copies",),
                    help="do not run merge-concat-load-buffer for this target",
                )


def _copies(function: Op) -> Counter[Value]:
    """How many go into each private alloc."""
    views = private_views(function)
    copies = (op for op in function.walk() if isinstance(op.form.meaning, Copy))
    return Counter(views[view] for view in map(written_view, copies) if view in views)
