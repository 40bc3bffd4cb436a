"""A kernel with a few arguments and tensors, around a body in a short spelling."""

import re

ONE, FOUR = (
    f", #ttg.blocked<{{sizePerThread = [{n}], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}}>"
    for n in (1, 4)
)
SHARED = (
    "#ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [0]}>, #ttg.shared_memory"
)
TYPES = {
    "G": "!tt.ptr<i32>",
    "I": f"tensor<512xi32{ONE}>",
    "P": f"tensor<512x!tt.ptr<i32>{ONE}>",
    "J": f"tensor<512xi32{FOUR}>",
    "Q": f"tensor<512x!tt.ptr<i32>{FOUR}>",
    "O": f"tensor<1xi64{ONE}>",
    "S": f"!ttg.memdesc<512xi32, {SHARED}, mutable>",
    "M": f"!ttg.memdesc<1xi64, {SHARED}>",
    "B": f"!ttg.memdesc<1xi64, {SHARED}, mutable>",
}
LAUNCH = 'attributes {"ttg.num-warps" = 4 : i32, "ttg.threads-per-warp" = 32 : i32}'


def module(text, has_layouts=True):
    """Other functions stand before a `|`, and a `;` ends a line."""
    functions, _, body = text.rpartition("|")
    whole = f"""module {LAUNCH * has_layouts} {{ {functions}
tt.func public @kernel(%p: $G, %q: $G, %n: i32, %m: i32, %c: i1) {{
%c0 = arith.constant 0 : i32; %c1 = arith.constant 1 : i32; %c4 = arith.constant 4 : i32
%i = tt.make_range {{start = 0 : i32, end = 512 : i32}} : $I
%pb = tt.splat %p : $G -> $P; %ps = tt.addptr %pb, %i : $P, $I
%qb = tt.splat %q : $G -> $P; %qs = tt.addptr %qb, %i : $P, $I
%x = tt.load %ps : $P; {body}; tt.return; }}; }}
"""
    whole = re.sub(r"\$([A-Z])", lambda name: TYPES[name[1]], whole.replace("; ", "\n"))
    return whole if has_layouts else whole.replace(ONE, "")
