"""Small modules with one descriptor access or one buffer view, written out or drawn at random."""

import json
import random
import subprocess

from project import TESTS

from verifier.driver.check import check_text
from verifier.driver.options import Options

ORACLE = TESTS / "oracles" / "triton_lowering.py"
BITS = {"i8": 8, "f16": 16, "f32": 32, "f64": 64}
CUDA, HIP = "cuda:100", "hip:gfx1250"


def ask_triton(python, modules, *arguments):
    run = subprocess.run(
        [python, ORACLE, *arguments],
        input=json.dumps(modules),
        capture_output=True,
        text=True,
        timeout=900,
    )
    answers = list(map(json.loads, run.stdout.splitlines()))
    assert len(answers) == len(modules), run.stderr[-2000:]
    return answers


def findings_of(text):
    return check_text(text, "case.ttgir", Options()).findings


def rules_of(text):
    return {finding.rule for finding in findings_of(text)}


def module(parameters, body, target=CUDA, ctas=1):
    attributes = f'"ttg.num-ctas" = {ctas} : i32, "ttg.num-warps" = 4 : i32, '
    attributes += f'ttg.target = "{target}", ' * bool(target)
    return f"""module attributes {{{attributes}"ttg.threads-per-warp" = 32 : i32}} {{
  tt.func public @kernel({parameters}) {{
    {body}
    tt.return
  }}
}}
"""


def sized(shape, element):
    return "x".join([*map(str, shape), element])


def split(cga):
    return f", CGALayout = {cga}" if cga else ""


def rows_first(rank):
    return list(reversed(range(rank)))


def blocked(rank, cga=()):
    ones = [1] * (rank - 1)
    return (
        f"#ttg.blocked<{{sizePerThread = {[*ones, 1]}, threadsPerWarp = {[*ones, 32]}, "
        f"warpsPerCTA = {[4, *ones]}, order = {rows_first(rank)}{split(cga)}}}>"
    )


def nvmma(swizzle, bits, rank=2, cga=(), transposed=False, fp4=False):
    more = ", fp4Padded = true" * fp4 + f", rank = {rank}" * (rank != 2 and not cga) + split(cga)
    return (
        f"#ttg.nvmma_shared<{{swizzlingByteWidth = {swizzle}, "
        f"transposed = {str(transposed).lower()}, elementBitWidth = {bits}{more}}}>"
    )


def swizzled(order, cga=(), phases=1):
    fields = f"vec = 1, perPhase = 1, maxPhase = {phases}, order = {order}{split(cga)}"
    return f"#ttg.swizzled_shared<{{{fields}}}>"


def padded(pairs, shape, order=None, cga=()):
    order = order or rows_first(len(shape))
    share = [max(1, n >> sum(bool(basis[d]) for basis in cga)) for d, n in enumerate(shape)]
    offsets = [
        [(1 << bit) * (d == dim) for d in range(len(shape))]
        for dim in order
        for bit in range(share[dim].bit_length() - 1)
    ]
    blocks = [[n * s % whole for n, s, whole in zip(b, share, shape, strict=True)] for b in cga]
    linear = f"offset = {offsets}, block = {blocks}" if cga else f"order = {order}, shape = {shape}"
    return f"#ttg.padded_shared<[{', '.join(f'{i}:+{p}' for i, p in pairs)}] {{{linear}}}>"


def memdesc(shape, element, encoding, allocation=None):
    whole = f", {'x'.join(map(str, allocation))}" if allocation else ""
    return f"!ttg.memdesc<{sized(shape, element)}, {encoding}, #ttg.shared_memory, mutable{whole}>"


def access(kind, block, element, encoding, tile=None, buffer=None, target=CUDA, cga=()):
    """A kernel that makes a descriptor and moves a tile: to a tensor, or else to `buffer`.

    `cga` says how one or two CTAs split the tile's registers.
    """
    tile, ctas = tile or block, 1 << len(cga)
    inside = sized(block, element) + f", {encoding}" * bool(encoding)
    descriptor = f"!tt.tensordesc<{inside}>"
    tensor = f"tensor<{sized(tile, element)}, {blocked(len(tile), cga)}>"
    pointers = tensor.replace(element, f"!tt.ptr<{element}>", 1)
    each_lane = "sizePerThread = [1, 4], threadsPerWarp = [32, 1], warpsPerCTA = [1, 4]"
    parent = (
        f"#ttg.blocked<{{{each_lane}, order = [1, 0]{split([[0, basis[0]] for basis in cga])}}}>"
    )
    rows = f"tensor<{tile[0]}xi32, #ttg.slice<{{dim = 0, parent = {parent}}}>>"
    at, strides = ", ".join(["%i"] * len(block)), ", ".join(["%one"] * len(block))
    parameters = f"%p: !tt.ptr<{element}>, %i: i32, %go: i1"
    parameters += f", %rows: {rows}" * (kind in ("gather", "scatter"))
    if buffer is None:
        parameters += f", %x: {tensor}, %out: {pointers}"
        op = {
            "load": f"%y = tt.descriptor_load %d[{at}] : {descriptor} -> {tensor}",
            "store": f"tt.descriptor_store %d[{at}], %x : {descriptor}, {tensor}",
            "gather": f"%y = tt.descriptor_gather %d[%rows, %i] : ({descriptor}, {rows}, i32) -> {tensor}",
            "scatter": f"tt.descriptor_scatter %d[%rows, %i], %x : {descriptor}, {rows}, i32, {tensor}",
        }[kind]
        op += f"\n    tt.store %out, %y : {pointers}" * op.startswith("%y")
    elif target == HIP:
        parameters += f", %m: {buffer}"
        op = {
            "load": f"%t = amdg.async_tdm_copy_global_to_local %d into %m : {descriptor} -> {buffer}",
            "store": f"amdg.async_tdm_copy_local_to_global %d from %m : {buffer} -> {descriptor}",
            "gather": f"amdg.async_tdm_gather %d[%rows] to %m : {rows}, {buffer} -> {descriptor}",
            "scatter": f"amdg.async_tdm_scatter %d[%rows] from %m : {rows}, {buffer} -> {descriptor}",
        }[kind]
    else:
        barrier = memdesc([ctas], "i64", swizzled([0], [[1]] * (ctas // 2)))
        parameters += f", %m: {buffer}, %b: {barrier}"
        op = {
            "load": f"ttng.async_tma_copy_global_to_local %d[{at}] %m, %b, %go : {descriptor}, {barrier} -> {buffer}",
            "store": f"ttng.async_tma_copy_local_to_global %d[{at}] %m : {descriptor}, {buffer}",
            "gather": f"ttng.async_tma_gather %d[%rows, %i] %m, %b, %go : {descriptor}, {rows}, i32, {barrier}, {buffer}, i1",
            "scatter": f"ttng.async_tma_scatter %d[%rows, %i] %m : {descriptor}, {rows}, i32, {buffer}",
        }[kind]
    body = f"""%one = arith.constant 1 : i64
    %d = tt.make_tensor_descriptor %p, [{at}], [{strides}] : <{element}>, <{inside}>
    {op}"""
    return module(parameters, body, target, ctas)


def rarely(rng, usual, *others):
    return rng.choice(others) if rng.random() < 0.12 else usual


def random_encoding(rng, target, shape, bits, cga):
    """Mostly legal, or nearly so."""
    rank = len(shape)
    order = rarely(rng, rows_first(rank), list(range(rank)))
    if target == CUDA:
        width = rng.choice([0, 32, 64, 128])
        odd = {"transposed": rng.random() < 0.04, "fp4": bits == 8 and rng.random() < 0.3}
        usual = nvmma(width, rarely(rng, bits, 8, 16, 32), rank, cga, **odd)
        return swizzled(order, cga) if rng.random() < 0.04 else usual
    if rng.random() < 0.25:
        return swizzled(order, cga, rarely(rng, 1, 4))
    interval = rng.choice([shape[-1], shape[-1], max(1, shape[-1] // 2), 1 << rng.randint(0, 10)])
    pairs = [(interval, rarely(rng, 8, 1, 2, 128, 512)), *rarely(rng, [], [(4096, 8)])]
    return padded(pairs, shape, order, cga)


def random_access(rng):
    """The arguments of `access`."""
    target, element = rng.choice([CUDA, HIP]), rng.choice(list(BITS))
    kind = rng.choice(["load", "load", "load", "store", "store", "gather", "scatter"])
    rank = 2 if kind in ("gather", "scatter") else rng.choice([1, 2, 2, 2, 3])
    tile = [rng.choice([2, 4, 8, 16, 32]) for _ in range(rank - 1)] + [1 << rng.randint(3, 8)]
    block = (
        [1, tile[1]]
        if kind in ("gather", "scatter")
        else rarely(rng, tile, [1, *tile], [1, *tile], [*tile[:-1], 1, tile[-1]], tile[::-1])
    )
    ctas = rng.choice([1, 1, 2])

    def halves(shape, dim):
        return [[int(d == dim) for d in range(-len(shape), 0)]] * (ctas // 2)

    def encoding(shape, dim):
        cga = halves(shape, dim)
        twin.setstate(state)
        return random_encoding(twin, target, shape, BITS[element], rarely(rng, cga, cga, []))

    # Descriptor and buffer make the same draws, so they mostly agree.
    twin = random.Random(rng.random())
    state, dim = twin.getstate(), rng.randint(-rank, 0)
    own, buffer = encoding(block, dim), None
    if rng.random() < 0.45:
        state = rarely(rng, state, rng.getstate())
        buffer = memdesc(tile, element, encoding(tile, rarely(rng, dim, -1, -rank)))
    return {"kind": kind, "block": block, "element": element, "encoding": own} | {
        "tile": tile,
        "buffer": buffer,
        "target": target,
        "cga": halves(tile, dim),
    }
