"""Random conversions, and what the real compiler makes of them."""

import json
import re
import subprocess

from project import TESTS

from verifier.encodings.layout import unflatten
from verifier.encodings.spelling import attribute, full_spelling
from verifier.tools.hunt.generators.shapes import factors

ORACLE = TESTS / "oracles" / "triton_conversions.py"
INPUTS = ("register", "lane", "warp", "block")
MARK = '{constraints = "=r,r", packed_element = 1 : i32, pure = false}'


def run_triton(python, pipeline, modules):
    run = subprocess.run(
        [python, ORACLE, pipeline],
        input=json.dumps(modules),
        capture_output=True,
        text=True,
        timeout=900,
    )
    answers = [json.loads(line) for line in run.stdout.splitlines()]
    assert len(answers) == len(modules), run.stderr[-2000:]
    return answers


def module(body, lanes=32, warps=1, ctas=1):
    target = "cuda:90" if lanes == 32 else "hip:gfx942"
    return (
        f'module attributes {{"ttg.num-ctas" = {ctas} : i32, "ttg.num-warps" = {warps} : i32, '
        f'ttg.target = "{target}", "ttg.threads-per-warp" = {lanes} : i32}} {{\n'
        f"  tt.func public @f(%n: i32, %flag: i1, %pointer: !tt.ptr<f32>) {{\n{body}\n    tt.return\n  }}\n}}\n"
    )


def random_conversion(rng):
    """Mostly of two layouts that differ in their faster inputs alone, so that every class is common."""
    logs = [rng.randint(1, 4) for _ in range(rng.randint(2, 3))]
    shape = tuple(1 << bits for bits in logs)
    counts = {"lane": rng.choice([5, 5, 6]), "warp": rng.randint(0, 2)}
    counts["block"] = rng.randint(0, 2) if counts["lane"] == 5 else 0
    flag = ""
    if rng.random() < 0.3:
        encodings = [legacy_encoding(rng, len(shape), counts) for _ in range(2)]
    else:
        first = dealt(rng, [1 << bit for bit in range(sum(logs))], counts)
        mixed = INPUTS[: rng.choice([0, 1, 1, 2, 2, 3, 3, 4])]
        pool = [basis for name in mixed for basis in first[name] if basis]
        second = first | (dealt(rng, pool, {n: counts[n] for n in mixed[1:]}) if mixed else {})
        flag = "{force_warp_shuffle}" if len(mixed) == 2 and rng.random() < 0.3 else ""
        encodings = [linear(first, shape), linear(second, shape)]
    source, result = (f"tensor<{'x'.join(map(str, shape))}xi32, {each}>" for each in encodings)
    body = f"""
    %zero = arith.constant dense<0> : {source}
    %x = tt.elementwise_inline_asm "in" {MARK} %zero : {source} -> {source}
    %y = ttg.convert_layout %x {flag} : {source} -> {result}
    %z = tt.elementwise_inline_asm "out" {MARK} %y : {result} -> {result}"""
    return module(body, *(1 << bits for bits in counts.values()))


def dealt(rng, bases, counts):
    """`counts` of the bases, or of zeros, for each input. Registers take the rest."""
    pool = [*bases, *[0] * max(rng.choice([0, 0, 1, 3]), sum(counts.values()) - len(bases))]
    rng.shuffle(pool)
    layout = {name: [pool.pop() for _ in range(count)] for name, count in counts.items()}
    return {"register": [basis for basis in pool if basis], **layout}


def linear(layout, shape):
    bases = {name: tuple(unflatten(basis, shape) for basis in layout[name]) for name in INPUTS}
    return full_spelling(attribute("#ttg.linear", **bases))


def legacy_encoding(rng, rank, counts):
    lanes, warps = (factors(rng, 1 << counts[name], rank) for name in ("lane", "warp"))
    split = rng.randrange(rank + 1)
    cga = [[(dim == split) << bit for dim in range(rank)] for bit in range(counts["block"])]
    cluster = f", CGALayout = {cga}" if cga else ""
    if rank == 2 and rng.random() < 0.5:
        mma = f"#ttg.nvidia_mma<{{versionMajor = 2, versionMinor = 0, warpsPerCTA = {warps}{cluster}, instrShape = [16, 8]}}>"
        if counts["lane"] == 6:
            mma = f"#ttg.amd_mfma<{{version = 3, warpsPerCTA = {warps}, instrShape = [16, 16, 16], isTransposed = true}}>"
        operand = f"#ttg.dot_op<{{opIdx = {rng.randrange(2)}, parent = {mma}, kWidth = {rng.choice([1, 2, 4])}}}>"
        return rng.choice([mma, operand])
    sizes = factors(rng, 1 << rng.randint(0, 2), rank)
    return f"#ttg.blocked<{{sizePerThread = {sizes}, threadsPerWarp = {lanes}, warpsPerCTA = {warps}, order = {rng.sample(range(rank), rank)}{cluster}}}>"


def lowered_class(llvm):
    """The cost class of `random_conversion`, as read from the code that Triton emits for it."""
    if "nvvm.mapa" in llvm:
        return "across-ctas"
    if "addressof @global_smem" in llvm:
        return "shared-memory"
    if re.search(r"shfl|bpermute|swizzle\b|dpp|permlane", llvm.partition("llvm.func @f")[2]):
        return "warp-shuffles"
    # Nothing is left but the packing of structs; follow each register through it.
    values, made, used = {}, [], []
    for name, op, rest in re.findall(r"(%\w+) = llvm\.(\w+) (.*)", llvm):
        operands = [values.get(word, word) for word in re.findall(r"%\w+", rest)]
        position = re.search(r"\[(\d+)\]", rest)
        if op == "insertvalue":
            fields = operands[1] if isinstance(operands[1], dict) else {}
            values[name] = fields | {position[1]: operands[0]}
        elif op == "extractvalue":
            values[name] = operands[0][position[1]]
        elif op == "inline_asm" and '"in"' in rest:
            made.append(name)
        elif op == "inline_asm":
            used += operands
    assert made
    return "free" if made == used else "register-moves"
