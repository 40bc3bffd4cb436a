"""Whether control flow is well formed: definitions reach their uses, and blocks end properly."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

from verifier.core.caches import remembered
from verifier.core.findings import Excerpt, Finding, Verdict
from verifier.ir.cfg import Dominators
from verifier.ir.module import Block, Form, Module, Op, Region, Value
from verifier.ops.meanings.control_flow import Branch, Container, Function, If, Yield
from verifier.rules.registry import Context, module_rule


@module_rule("use-not-dominated")
def uses_are_dominated(module: Module, context: Context) -> Iterator[Finding]:
    """Every path to a use passes through the definition of its value.

    A value is not visible before its definition, outside the region that defines it, in a block
    that can be reached without it, or inside an isolated region such as a warp partition. Triton
    rejects such a module after the pass. The usual cause is a pass that reuses an earlier clone or
    conversion without asking whether it dominates the new user.

    To fix it, define the value where it dominates all its uses, return it from the region, or give
    each use its own copy. As in MLIR, uses in a block that cannot be reached are not checked.
    """
    faults = list(_early_uses(module)) if module.early_uses else []
    for op in module.region_ops:
        for region in op.regions:
            if len(region) > 1:
                faults += _bypassed_definitions(region)
    first_of_each_value = {value: (op, kind) for op, value, kind in reversed(faults)}
    for value, (op, kind) in reversed(first_of_each_value.items()):
        yield _undominated(module, op, value, kind)
    context.proved["use-not-dominated"] += not faults


def _bypassed_definitions(region: Region) -> Iterator[tuple[Op, Value, str]]:
    homes = {value: block for block in region[1:] for value in block.values}
    dominators = Dominators(region)
    for block in region:
        for outer in block.ops:
            for op in outer.walk() if outer.regions else (outer,):
                for value in op.operands:
                    home = homes.get(value, block)
                    if home is not block and not dominators.dominates(home, block):
                        yield op, value, "bypassed"


def _early_uses(module: Module) -> Iterator[tuple[Op, Value, str]]:
    """The uses above or outside their definition that are wrong in any order of the blocks."""
    places = {
        block: (holder, number)
        for holder in module.region_ops
        for number, region in enumerate(holder.regions)
        for block in region
    }
    # A block, and a position in it.
    blocks = {op: (block, n) for block in places for n, op in enumerate(block.ops)}
    homes = {value: (block, -1) for block in places for value in block.arguments}
    homes |= {value: place for op, place in blocks.items() for value in op.results}
    dominators = cache(lambda holder, number: Dominators(holder.regions[number]))

    def fault(op: Op, home: Block, defined: int) -> str | None:
        is_isolated = False
        while op in blocks:
            block, used = blocks[op]
            op, number = places[block]
            if (op, number) == places[home]:
                if is_isolated:
                    return "isolated"
                # The ops in a module have no order, and those in an unknown op may have none.
                is_ordered = op.form.spec.known and not isinstance(op.form.meaning, Container)
                is_run = dominators(op, number).is_reachable(block)
                is_early = block is home and used <= defined
                return "early" if is_early and is_ordered and is_run else None
            first_isolated = op.form.spec.isolated
            is_isolated |= first_isolated is not None and number >= first_isolated
        return "outside"

    for use in module.early_uses:
        value = use.op.operands[use.position]
        if kind := fault(use.op, *homes[value]) if value in homes else "lost":
            yield use.op, value, kind


_STORIES = {
    "early": ("before it is defined", "move the definition up, or make a copy for this use"),
    "outside": (
        "outside the region that defines it",
        "define it before that region, yield it from there, or make a copy for this use",
    ),
    "bypassed": (
        "in a block that can be reached without its definition",
        "define it in a block that dominates this one, or pass it as a block argument",
    ),
    "isolated": (
        "from outside an isolated region",
        "pass it to the region as an argument, or define a copy inside",
    ),
    "lost": ("that is defined nowhere in the module", "replace its uses before erasing an op"),
}


def _undominated(module: Module, op: Op, value: Value, kind: str) -> Finding:
    where, fix = _STORIES[kind]
    excerpts = [Excerpt.of(module.source, op.line, f"{value.name} is used here", value.name)]
    if kind != "lost":
        label = f"{value.name} is defined here"
        excerpts.append(module.excerpt(value, label))
    return Finding(
        "use-not-dominated",
        Verdict.REFUTED,
        f"{op.name} uses a value {where}",
        tuple(excerpts),
        help=fix,
        counterexample={"kind": kind, "value": value.name},
    )


@module_rule("block-terminator")
def blocks_are_terminated(module: Module, context: Context) -> Iterator[Finding]:
    """Every block ends in a terminator that fits its region, and has none before its end.

    A function's blocks end in a return or a branch, a loop's body in `scf.yield`, the first region
    of an `scf.while` in `scf.condition`, and so on. Otherwise the module has no meaning, and Triton
    rejects it. Look for a pass that inserts ops after a terminator, or inlines a region with its
    terminator. A block that ends in an unknown op, or lies in one, is taken to be right.
    """
    faults, last_ops = [], set()
    for holder in module.region_ops:
        choices = holder.form.spec.ends_in
        for number, region in enumerate(holder.regions):
            names = choices[min(number, len(choices) - 1)].split() if choices else []
            if names and not region and not isinstance(holder.form.meaning, Function | If):
                faults.append((holder, f"a region of this {holder.name} is empty"))
            for block in region:
                last = block.ops[-1] if block.ops else holder
                last_ops.add(last)
                if names and last.form.name not in names and not _may_end_block(last):
                    faults.append((last, f"a block of {holder.name} does not end in {names[0]}"))
    forms = set(filter(_is_terminator, module.forms))
    misplaced = [op for op in module.ops if op.form in forms and op not in last_ops]
    faults += [(op, f"this {op.name} is not the last op of its block") for op in misplaced]
    for op, message in faults:
        yield Finding(
            "block-terminator",
            Verdict.REFUTED,
            message,
            (module.excerpt(op),),
            help="end each block with exactly one terminator",
        )
    context.proved["block-terminator"] += not faults


def _may_end_block(op: Op) -> bool:
    return bool(op.successors) or not op.form.spec.known


@remembered(50_000)
def _is_terminator(form: Form) -> bool:
    return isinstance(form.meaning, Yield | Branch)
