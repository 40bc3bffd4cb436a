"""Checks the attributes that say how a kernel is launched against its code and its caller."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from verifier.core.findings import Finding, Verdict
from verifier.ir.module import Module, Op
from verifier.ir.types import PointerType
from verifier.ops.families.dot import TENSOR_MEMORY_DOTS
from verifier.ops.functions import is_private, parameters_of
from verifier.ops.meanings.control_flow import Fork
from verifier.ops.spec import integer
from verifier.rules.registry import Context, module_rule

LAUNCH_RULE = "launch-mismatch"
_BY_VALUE, _CTA_PAIRS = "tt.nv_tma_desc", "ttng.two-ctas"
_WARPS, _TOTAL_WARPS, _REGISTERS = "ttg.num-warps", "ttg.total-num-warps", "ttg.maxnreg"
_MOST_REGISTERS = 256  # the lowering asks for no more, whatever the attribute says


class _Fault(NamedTuple):
    op: Op
    message: str
    witness: dict[str, object] | None  # None for a doubt


@module_rule(LAUNCH_RULE)
def launch(module: Module, context: Context) -> Iterator[Finding]:
    """A pass keeps the attributes that set up a launch in step with the kernel and its caller.

    - A pointer argument neither gains nor loses `tt.nv_tma_desc`, with which the caller passes a
      tensor map of 128 bytes by value.
    - `ttng.two-ctas` equals the `two_ctas` of each MMA. The lowering reads only the former.
    - `ttg.total-num-warps` launches the `ttg.num-warps` that the layouts have.
    - The `actualRegisters` of a `warp_specialize` fit in the `ttg.maxnreg` of all its warps. A warp
      that asks for more waits for ever.

    To fix it, keep the attribute when the function is rebuilt, or derive it again.
    """
    before = context.before
    if before is None:
        return
    faults = [*_changed_arguments(before, module), *_changed_pairing(before, module)]
    for check in (_unpaired_dots, _missing_warps, _excess_registers):
        if (found := _in_each_part(check, module)) and not _in_each_part(check, before):
            faults += found
    for op, message, witness in faults:
        excerpts = (module.excerpt(op),)
        if witness is None:
            context.undecided.append(Finding(LAUNCH_RULE, Verdict.UNKNOWN, message, excerpts))
        else:
            yield Finding(LAUNCH_RULE, Verdict.REFUTED, message, excerpts, counterexample=witness)


def _with_parts(module: Module) -> list[Module]:
    return [module, *(inner for part in module.parts for inner in _with_parts(part))]


def _in_each_part(check: Callable[[Module], Iterator[_Fault]], module: Module) -> list[_Fault]:
    return [fault for part in _with_parts(module) for fault in check(part)]


def _changed_arguments(before: Module, after: Module) -> Iterator[_Fault]:
    """Sibling modules may use one name twice, so their functions are left to the prover."""
    for name, new in () if after.parts else after.functions.items():
        old = before.functions.get(name)
        if not old or old.form is new.form or is_private(new):
            continue
        olds, news = (parameters_of(each) if each.regions[0] else [] for each in (old, new))
        if [each.type.erased for each in olds] != [each.type.erased for each in news]:
            continue
        for position, (was, now) in enumerate(zip(olds, news, strict=True)):
            sizes = [128 if _BY_VALUE in each.attributes else 8 for each in (was, now)]
            if isinstance(now.type, PointerType) and sizes[0] != sizes[1]:
                change = "gained" if _BY_VALUE in now.attributes else "lost"
                message = (
                    f"{now.name} of @{name} {change} {_BY_VALUE}: "
                    f"the caller passes {sizes[0]} bytes, and the kernel takes {sizes[1]}"
                )
                witness = {"argument": position, "passed": sizes[0], "taken": sizes[1]}
                yield _Fault(new, message, {**witness})


def _changed_pairing(before: Module, after: Module) -> Iterator[_Fault]:
    """Copies and allocations read the attribute too. With no MMA, nothing vouches for it."""
    for old, new in zip(_with_parts(before), _with_parts(after), strict=False):
        was, now = (bool(side.attributes.get(_CTA_PAIRS)) for side in (old, new))
        if was != now and not any(form.spec in TENSOR_MEMORY_DOTS for form in new.forms):
            yield _Fault(new.root, f"{_CTA_PAIRS} changed, and no MMA asks for that", None)


def _unpaired_dots(module: Module) -> Iterator[_Fault]:
    stated = module.attributes.get(_CTA_PAIRS)
    for form, op in () if stated is None else module.forms.items():
        if form.spec in TENSOR_MEMORY_DOTS and ("two_ctas" in form.attributes) != bool(stated):
            written, lowered = (1, 2) if stated else (2, 1)
            message = (
                f"this MMA is written for groups of {written} CTAs, "
                f"and {_CTA_PAIRS} has it lowered for groups of {lowered}"
            )
            yield _Fault(op, message, {"written": written, "lowered": lowered})


def _missing_warps(module: Module) -> Iterator[_Fault]:
    warps, total = (integer(module.root.form, key) for key in (_WARPS, _TOTAL_WARPS))
    if warps is None or total is None or warps == total:
        return
    if total < warps:
        message = f"the layouts have {warps} warps, and {_TOTAL_WARPS} launches {total}"
        yield _Fault(module.root, message, {"warp": max(total, 0)})
    elif not any(isinstance(op.form.meaning, Fork) for op in module.region_ops):
        message = f"{total} warps are launched, and those from {warps} on repeat the others' work"
        yield _Fault(module.root, message, None)


def _excess_registers(module: Module) -> Iterator[_Fault]:
    each, default = (integer(module.root.form, key) for key in (_REGISTERS, _WARPS))
    for op in module.region_ops:
        fork, asked = op.form.meaning, op.form.attributes.get("actualRegisters")
        if not isinstance(fork, Fork) or asked is None:
            continue
        warps, asked = _integers(fork.warps), _integers(asked)
        if each is None or default is None or len(asked) != len(warps) + 1:
            yield _Fault(op, f"its actualRegisters lack a {_REGISTERS} or an entry", None)
            continue
        warps = [default, *warps]
        needed = sum(n * min(r, _MOST_REGISTERS) for n, r in zip(warps, asked, strict=True))
        pool = each * max(sum(warps), integer(module.root.form, _TOTAL_WARPS) or 0)
        if needed > pool:
            message = f"its warps ask for {needed} registers a lane in all, and start with {pool}"
            yield _Fault(op, message, {"registers": needed, "pool": pool})


def _integers(attribute: object) -> list[int]:
    return [n for n in attribute if isinstance(n, int)] if isinstance(attribute, tuple) else []
