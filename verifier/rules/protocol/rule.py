"""Waits and barriers order each access to a buffer, and each wait returns."""

from __future__ import annotations

import re
from collections.abc import Iterator

from verifier.core.findings import Finding
from verifier.ir.module import Module
from verifier.prover.protocol.footprints import is_asynchronous
from verifier.rules.registry import Context, module_rule

_LIT_DIRECTIVE = re.compile(
    r"// *(?:RUN:|CHECK\b|[\w-]+-(?:LABEL|NEXT|NOT|DAG):|expected-(?:error|remark))"
)


@module_rule("async-protocol")
def async_protocol(module: Module, context: Context) -> Iterator[Finding]:
    """Waits cover every asynchronous copy and MMA before its buffers are used, and no wait hangs.

    Until a wait shows such an op complete, nothing may read or write its destination, write its
    source, use its result or free its buffers. The same holds between partitions. The claim is for
    all arguments, all trip counts and every schedule. It covers commit groups, mbarriers,
    `warp_group_dot_wait`, tcgen05 commits, TMA store waits, TDM and arefs.

    A refutation gives scalar arguments with which the fault happens and reaches a store, the slot,
    and the wait that falls short. To read a pending slot and discard the result is no fault.
    Thread barriers and proxy fences are not this rule's concern.

    A module whose protocol can be neither proved nor refuted makes the verdict `partial`.
    A pass that changes such a protocol is `not-covered`. Lit tests are left out: they hold
    pieces of protocols, which never run. So is a function that takes a buffer and has no caller.
    """
    if not any(map(is_asynchronous, module.forms)):
        return
    if context.standalone and _LIT_DIRECTIVE.search(module.source.text):
        context.skipped["asynchronous protocols in lit tests"] += 1
        return
    from verifier.rules.protocol.outcomes import check

    yield from check(module, context)


def protocol_fault(after: Module) -> Finding | None:
    """The rule's finding on the output of a pass whose values could not be proved."""
    if not any(map(is_asynchronous, after.forms)):
        return None
    from verifier.rules.protocol.outcomes import check_unproved

    return check_unproved(after)
