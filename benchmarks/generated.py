"""Inputs of any size. Each function gives the body of a kernel that stores `%r`."""

TENSOR = "tensor<{size}xi32, #b>"
LOOP = "scf.for {counter} = %c0 to %n step %c1"
WIDE = (
    "#ttg.blocked<{sizePerThread = [1, 2], threadsPerWarp = [1, 32], warpsPerCTA = [2, 2],"
    " order = [1, 0]}>"
)


def module(body, size=128):
    text = f"""\
#b = #ttg.blocked<{{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}}>
module attributes {{"ttg.num-warps" = 4 : i32}} {{
tt.func public @kernel(%p: !tt.ptr<i32>, %n: i32) {{
%c0 = arith.constant 0 : i32
%c1 = arith.constant 1 : i32
%i = tt.make_range {{end = {size} : i32, start = 0 : i32}} : $T
%base = tt.splat %p : !tt.ptr<i32> -> $P
%ps = tt.addptr %base, %i : $P, $T
%x = tt.load %ps : $P
{body}
tt.store %ps, %r : $P
tt.return
}}
}}
"""
    tensor = TENSOR.format(size=size)
    return text.replace("$T", tensor).replace("$P", tensor.replace("i32", "!tt.ptr<i32>"))


def chain(count):
    steps = (f"%v{n + 1} = arith.{('muli', 'addi')[n % 2]} %v{n}, %x : $T" for n in range(count))
    head = f"%r = {LOOP.format(counter='%k')} iter_args(%v0 = %i) -> ($T) : i32 {{"
    return "\n".join([head, *steps, f"scf.yield %v{count} : $T", "}"])


def carried(count):
    starts = ", ".join(f"%a{n} = %{'xi'[n % 2]}" for n in range(count))
    types = ", ".join(["$T"] * count)
    steps = (f"%s{n} = arith.addi %a{n}, %a{(n + 1) % count} : $T" for n in range(count))
    head = f"%r:{count} = {LOOP.format(counter='%k')} iter_args({starts}) -> ({types}) : i32 {{"
    sums = ", ".join(f"%s{n}" for n in range(count))
    return "\n".join([head, *steps, f"scf.yield {sums} : {types}", "}"])


def nest(depth):
    body = f"%r{depth} = arith.muli %a{depth}, %x : $T"
    for level in reversed(range(depth)):
        start = f"%a{level + 1} = {f'%a{level}' if level else '%i'}"
        head = f"{LOOP.format(counter=f'%k{level}')} iter_args({start}) -> ($T) : i32"
        body = f"%r{level or ''} = {head} {{\n{body}\nscf.yield %r{level + 1} : $T\n}}"
    return body


def log(*modules):
    """Each module is made from the one before it by a layout pass."""
    header = "// -----// IR Dump Before Pass ({}) ('builtin.module' operation) //----- //\n"
    names = ["tritongpu-remove-layout-conversions"] * (len(modules) - 1) + ["cse"]
    return "".join(header.format(name) + text for name, text in zip(names, modules, strict=True))


def rewritten(body, size=128, snapshots=2):
    """A log in which each pass swaps the operands of every sum and product with `%x`."""
    swapped = "\n".join(
        f"{line.partition(' %v')[0]} %x, {line.split()[3].rstrip(',')} : $T"
        if ", %x : $T" in line and " %v" in line
        else line
        for line in body.split("\n")
    )
    sides = [module(body, size), module(f"%unused = arith.addi %n, %n : i32\n{swapped}", size)]
    return log(*(sides[n % 2] for n in range(snapshots)))


def conflicts(count, is_faulty=True):
    """A chain of sums, each of which is squared: if `is_faulty`, in another encoding."""
    other = "tensor<128xi32, #ttg.slice<{dim = 0, parent = #wide}>>"
    steps = (
        f"%v{n + 1} = arith.addi %v{n}, %x : $T\n"
        f"%w{n} = arith.muli %v{n + 1}, %v{n + 1} : {other if is_faulty else '$T'}"
        for n in range(count)
    )
    body = "\n".join(
        ["%v0 = arith.addi %i, %x : $T", *steps, f"%r = arith.addi %v{count}, %x : $T"]
    )
    return f"#wide = {WIDE}\n{module(body)}"
