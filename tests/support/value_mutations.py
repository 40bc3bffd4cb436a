"""Small edits to a module in custom form that keep it well-typed, and mostly change its values.

A mutation takes a random generator and a module. It gives the new lines, or None if it finds no place.
"""

import re
from functools import partial

from verifier.grammar import parse_modules

NAME = r"%[\w#-]+"
FLAGS = r"i1$|tensor<[\dx]+i1\b"
INTEGERS = r"i32$|tensor<[\dx]+i32\b"
NUMBERS = r"(tensor<[\dx]+)?[if]\d+\b"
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
ATTRIBUTE_EDITS = [
    (rf"(tt\.load {NAME}(?:, {NAME})*) :", r"\1 {isVolatile = true} :"),
    (rf"(tt\.addptr {NAME}, {NAME}) :", r"\1 {tt.divisibility = dense<16> : tensor<1xi32>} :"),
    (rf"(tt\.addptr {NAME}, {NAME}) :", r"\1 {tt.contiguity = dense<4> : tensor<1xi32>} :"),
    (rf"(arith\.\w+i {NAME}, {NAME}) :", r"\1 {tt.constancy = dense<2> : tensor<1xi32>} :"),
    (rf"(arith\.(?:addi|subi|muli|shli) {NAME}, {NAME}) :", r"\1 overflow<nuw> :"),
    (rf"(arith\.(?:add|sub|mul|maximum)f {NAME}, {NAME}) :", r"\1 fastmath<nnan> :"),
    (rf"(arith\.(?:add|sub|mul)f {NAME}, {NAME}) :", r"\1 fastmath<ninf> :"),
    (rf"(tt\.reshape {NAME}) :", r"\1 allow_reorder :"),
    (
        r"(%\w+: (?:i32|!tt\.ptr<\w+>))([,)].*%m: |\) (?:attributes )?\{$)",
        r"\1 {tt.divisibility = 16 : i32}\2",
    ),
    (r"= scf\.for ", "= scf.for unsigned "),
    (r"(atomic_rmw) (?:add|xor),", r"\1 umax,"),
    (r"(atomic_rmw) max,", r"\1 min,"),
]
# Each defines `%new` from `{old}`. `{other}` is another value of the type `{type}`.
GUARD_CHANGES = [
    "%new = arith.constant {true}",
    "%new = arith.constant {false}",
    "%all = arith.constant {true}\n%new = arith.xori {old}, %all : {type}",
    "%new = arith.ori {old}, {other} : {type}",
    "%new = arith.andi {old}, {other} : {type}",
    "%new = arith.andi {other}, {other} : {type}",
]
INTEGER_CHANGES = [
    "%one = arith.constant {one}\n%new = arith.addi {old}, %one : {type}",
    "%one = arith.constant {one}\n%new = arith.subi {old}, %one : {type}",
    "%new = arith.constant {zero}",
    "%new = arith.ori {other}, {other} : {type}",
]
_POISON = "%bad = ub.poison : {type}\n"
_SOMETIMES_POISON = "%bad = arith.shli {old}, {other} : {type}\n"
_CANCELLED = [
    "%sum = arith.addi {old}, %bad : {type}\n%new = arith.subi %sum, %bad : {type}",
    "%none = arith.xori %bad, %bad : {type}\n%new = arith.ori {old}, %none : {type}",
    "%nil = arith.constant {zero}\n%none = arith.muli %bad, %nil : {type}\n"
    "%new = arith.addi {old}, %none : {type}",
    "%same = arith.cmpi eq, %bad, {other} : {type}\n"
    "%new = arith.select %same, {old}, {old} : {flags}, {type}",
]
POISON_CHANGES = [source + use for source in (_POISON, _SOMETIMES_POISON) for use in _CANCELLED]


def edited(rng, module, edits=EDITS):
    """One line is rewritten by one of the `edits`, each a pattern and its replacement."""
    lines = list(module.source.lines)
    found = [[at for at, line in enumerate(lines) if re.search(edit[0], line)] for edit in edits]
    if not any(found):
        return None
    edit, places = rng.choice([pair for pair in zip(edits, found, strict=True) if pair[1]])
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
        lines[op.line] = re.sub(rf"{old.name}(?![\w#-])", new.name, lines[op.line], count=1)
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


def with_operand_changed(rng, module, users, types, changes):
    """An op whose name matches `users` takes a changed operand, whose type matches `types`."""
    choices = [
        (op, old, visible)
        for op, visible in uses(module.root.regions[0][0], [])
        for old in (op.operands if re.search(users, op.name) else ())
        if re.match(types, str(old.type))
    ]
    if not choices:
        return None
    op, old, visible = rng.choice(choices)
    lines, type_ = list(module.source.lines), str(old.type)
    is_tensor = type_.startswith("tensor")
    constants = {
        word: f"dense<{text}> : {type_}" if is_tensor else f"{text} : {type_}".removesuffix(" : i1")
        for word, text in {"true": "true", "false": "false", "zero": 0, "one": 1}.items()
    }
    other = rng.choice([value for value in visible if value.type is old.type][-6:])
    flags = re.sub(r"i32\b", "i1", type_, count=1)
    definition = rng.choice(changes).format(
        old=old.name, other=other.name, type=type_, flags=flags, **constants
    )
    line = lines[op.line]
    use = rng.choice(list(re.finditer(rf"{old.name}(?![\w#-])", line)))
    lines[op.line] = f"{definition}\n{line[: use.start()]}%new{line[use.end() :]}"
    return lines


def with_early_free(rng, module):
    """A buffer in shared memory is freed before an op that can see it, and not later."""
    buffers = {op.results[0] for op in module.ops if op.name == "ttg.local_alloc"}
    choices = [
        (op, value)
        for op, visible in uses(module.root.regions[0][0], [])
        for value in visible
        if value in buffers and (op.form.spec.effect or op.name.startswith("scf."))
    ]
    if not choices:
        return None
    op, buffer = rng.choice(choices)
    free = f"ttg.local_dealloc {buffer.name} : "
    lines = ["" if free in line else line for line in module.source.lines]
    lines.insert(op.line, f"{free}{buffer.type}")
    return lines


def changing(users, types, changes):
    return partial(with_operand_changed, users=users, types=types, changes=changes)


MUTATIONS = {
    "op": edited,
    "operand": with_stale_value,
    "order": with_access_moved,
    "attribute": partial(edited, edits=ATTRIBUTE_EDITS),
    "guard": changing(r"load|store|atomic|scf\.(if|condition)|select", FLAGS, GUARD_CHANGES),
    "lifetime": with_early_free,
    "poison": changing("", INTEGERS, POISON_CHANGES),
    "poison operand": changing("", NUMBERS, ["%new = ub.poison : {type}"]),
}


def mutant(rng, module, mutations=MUTATIONS):
    """The name of one of the `mutations`, and what it makes of the module."""
    while True:
        kind = rng.choice(list(mutations))
        if (lines := mutations[kind](rng, module)) and lines != list(module.source.lines):
            return kind, parse_modules("\n".join(lines))[0]
