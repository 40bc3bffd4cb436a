"""Small edits to a module in custom form that keep it well-typed, and mostly change its values."""

import re

from verifier.grammar import parse_modules

NAME = r"%[\w#]+"
EDITS = [
    (rf"(arith\.(?:sub[if]|cmp[if] \w+,|div\w+|rem\w+|sh\w+)) ({NAME}), ({NAME})", r"\1 \3, \2"),
    (rf"(arith\.select {NAME}), ({NAME}), ({NAME})", r"\1, \3, \2"),
    (rf"(tt\.join) ({NAME}), ({NAME})", r"\1 \3, \2"),
    (rf"({NAME}), ({NAME}) = tt\.split", r"\2, \1 = tt.split"),
    (r"arith\.(?:xori|ori|maxsi)", "arith.addi"),
    (r"arith\.(?:addi|andi)", "arith.ori"),
    (r"arith\.minsi", "arith.minui"),
    (r"arith\.(div|rem|shr|ext)si", r"arith.\1ui"),
    (r"arith\.(div|rem|shr|ext)ui", r"arith.\1si"),
    (r"arith\.(?:mulf|maximumf)", "arith.addf"),
    (r"arith\.(max|min)imumf", r"arith.\1numf"),
    (rf"(arith\.(?:addi|subi|muli|shli) {NAME}, {NAME}) :", r"\1 overflow<nsw> :"),
    (r"(cmpi [su][lg])t", r"\1e"),
    (r"cmpi s", "cmpi u"),
    (r"cmpf o", "cmpf u"),
    (r"(constant (?:dense<)?)(-?\d)\b", lambda found: f"{found[1]}{int(found[2]) + 1}"),
    (r"end = (\d+) : i32, start = 0", lambda found: f"end = {int(found[1]) + 1} : i32, start = 1"),
    (rf"(tt\.load {NAME}), {NAME}, {NAME}", r"\1"),
    (rf"(tt\.load {NAME}, {NAME}), {NAME}", r"\1"),
    (rf"(tt\.store {NAME}, {NAME}), {NAME}", r"\1"),
    (r" \{isVolatile = true\}", ""),
    (r"reverse = false", "reverse = true"),
    (r" allow_reorder", ""),
    (r"^\s*(tt\.store|ttg\.local_store) .*", ""),
    (r"^\s*%\w+ = (tt\.atomic_rmw .*|tt\.load .*isVolatile.*)", r"%again = \1\n\g<0>"),
]


def edited(rng, module):
    lines = list(module.source.lines)
    found = [[at for at, line in enumerate(lines) if re.search(edit[0], line)] for edit in EDITS]
    edit, places = rng.choice([pair for pair in zip(EDITS, found, strict=True) if pair[1]])
    at = rng.choice(places)
    lines[at] = re.sub(*edit, lines[at], count=1)
    return lines


def uses(block, visible):
    """Each op, with the values that it may use."""
    visible = [*visible, *block.arguments]
    for op in block.ops:
        yield op, visible
        for region in op.regions:
            for inner in region:
                yield from uses(inner, visible)
        visible = [*visible, *op.results]


def with_stale_value(rng, module):
    """One use takes another value of its type. Terminators and loops are tried most."""
    lines = list(module.source.lines)
    choices = [
        (op, old, new)
        for op, visible in uses(module.root.regions[0][0], [])
        for old in op.operands * (4 if op.name.startswith("scf.") else 1)
        for new in [value for value in visible if value.type is old.type and value is not old][-3:]
    ]
    if choices:
        op, old, new = rng.choice(choices)
        lines[op.line] = re.sub(rf"{old.name}(?![\w#])", new.name, lines[op.line], count=1)
    return lines


def with_access_moved(rng, module):
    """An access moves down its block, as far as its first use at most."""
    lines = list(module.source.lines)
    blocks = [block for op in module.region_ops for region in op.regions for block in region]
    accesses = [
        (block, at)
        for block in blocks
        for at, op in enumerate(block.ops)
        if op.form.spec.effect and not op.regions
    ]
    if accesses:
        block, at = rng.choice(accesses)
        access, later = block.ops[at], block.ops[at + 1 :]
        is_user = [
            any(x in access.results for inner in op.walk() for x in inner.operands) for op in later
        ]
        reach = is_user.index(True) + 1 if any(is_user) else len(later)
        lines.insert(
            rng.choice([later[reach - 1], rng.choice(later[:reach])]).line, lines[access.line]
        )
        del lines[access.line]
    return lines


def mutant(rng, module):
    lines = module.source.lines
    while lines == module.source.lines:
        mutations = [edited, edited, with_stale_value, with_stale_value, with_access_moved]
        lines = rng.choice(mutations)(rng, module)
    return parse_modules("\n".join(lines))[0]
