"""Random TTGIR of a few ops each, to be given straight to the lowering to LLVM."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from math import prod
from random import Random

from verifier.targets.kernel_features import HUNTED, features_of
from verifier.tools.capture.stand_ins import known_stand_ins
from verifier.tools.hunt.generators.shapes import factors, permutation, unit_bases
from verifier.tools.hunt.generators.ttgir import layouts
from verifier.tools.hunt.generators.ttgir.layouts import tensor

ELEMENTS = ["f32", "f16", "i8", "i64", "i32", "bf16", "i1", "f64", "i16"]
FOLDS = {
    "f": ["addf", "maxnumf", "mulf", "minimumf"],
    "i": ["addi", "maxsi", "minui", "xori", "ori", "andi"],
}


class SmallKernel:
    """Tensors come in as arguments, and results go out through tensors of pointers."""

    def __init__(self, rng: Random, chip: str) -> None:
        self.rng, self.chip = rng, chip
        self.lanes: int = known_stand_ins()[chip].description["warp_size"]
        self.warps = rng.choice([1, 2, 4, 4, 4, 8])
        self.arguments: list[str] = []
        self.lines: list[str] = []

    def shape(self, rank: int | None = None, least: int = 0) -> list[int]:
        rank = rank or self.rng.choice([1, 2, 2, 2, 3])
        bits = self.rng.randint(least + 2, 9 + self.warps.bit_length())
        return factors(self.rng, 1 << bits, rank)

    def encoding(self, shape: Sequence[int], only_blocked: bool = False) -> str:
        own = features_of(self.chip).matrix_encoding
        while True:
            if only_blocked:
                text, sizes = layouts.blocked(self.rng, len(shape))
            elif self.rng.random() < 0.002:
                return self.linear(shape)
            else:
                text, sizes = layouts.encoding(self.rng, len(shape))
            is_foreign = set(re.findall(r"nvidia_mma|amd_\w+", text)) - {own}
            if sizes == [self.lanes, self.warps, 1] and not is_foreign and "linear" not in text:
                return text

    def linear(self, shape: Sequence[int]) -> str:
        counts = self.lanes.bit_length() - 1, self.warps.bit_length() - 1
        zeros = max(sum(counts) - prod(shape).bit_length() + 1, self.rng.randint(0, 1))
        bases = unit_bases(self.rng, shape, zeros)
        lane, warp = ([bases.pop() for _ in range(count)] for count in counts)
        registers = [basis for basis in bases if any(basis)]
        return f"#ttg.linear<{{register = {registers}, lane = {lane}, warp = {warp}, block = []}}>"

    def argument(self, type_: str) -> str:
        self.arguments.append(f"%a{len(self.arguments)}: {type_}")
        return f"%a{len(self.arguments) - 1}"

    def op(self, text: str, results: int = 1) -> str:
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name}{f':{results}' * (results > 1)} = {text}")
        return name

    def store(self, value: str, shape: Sequence[int], encoding: str, element: str) -> None:
        def type_of(element: str) -> str:
            return tensor(shape, encoding, element) if shape else element

        if element == "i1":
            value = self.op(f"arith.extui {value} : {type_of('i1')} to {type_of('i8')}")
        pointers = type_of(f"!tt.ptr<{'i8' if element == 'i1' else element}>")
        self.lines.append(f"tt.store {self.argument(pointers)}, {value} : {pointers}")

    def __str__(self) -> str:
        attributes = (
            f'"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = {self.warps} : i32, '
            f'ttg.target = "{self.chip}", "ttg.threads-per-warp" = {self.lanes} : i32'
        )
        body = "\n".join([*self.lines, "tt.return"])
        function = f"tt.func public @kernel({', '.join(self.arguments)}) {{\n{body}\n}}"
        return f"module attributes {{{attributes}}} {{\n{function}\n}}\n"


def conversion(k: SmallKernel) -> None:
    shape, element = k.shape(), k.rng.choice(ELEMENTS)
    encodings = [k.encoding(shape) for _ in range(k.rng.choice([2, 2, 3]))]
    types = [tensor(shape, encoding, element) for encoding in encodings]
    value = k.argument(types[0])
    for old, new in pairwise(types):
        value = k.op(f"ttg.convert_layout {value} : {old} -> {new}")
    k.store(value, shape, encodings[-1], element)


def staging(k: SmallKernel) -> None:
    rng, shape, element = k.rng, k.shape(2, least=5), k.rng.choice(ELEMENTS[:6])
    order, sizes = permutation(rng, 2), [1 << rng.randint(0, 3) for _ in range(3)]
    shared = "#ttg.swizzled_shared<{{vec = {}, perPhase = {}, maxPhase = {}, order = {}}}>"
    shared = shared.format(*sizes, order)
    if rng.random() < 0.3:
        shared = f"#ttg.padded_shared<[{16 * sizes[0]}:+16] {{order = {order}, shape = {shape}}}>"

    def buffer(shape: Sequence[int], whole: Sequence[int] | None = None) -> str:
        body = f"{'x'.join(map(str, shape))}x{element}, {shared}, #ttg.shared_memory, mutable"
        return f"!ttg.memdesc<{body}{f', {whole[0]}x{whole[1]}' if whole else ''}>"

    source = tensor(shape, k.encoding(shape), element)
    if rng.random() < 0.5:
        view = k.op(f"ttg.local_alloc {k.argument(source)} : ({source}) -> {buffer(shape)}")
    else:
        ring = k.op(f"ttg.local_alloc : () -> {buffer([3, *shape])}")
        index = f"{ring}[{k.argument('i32')}] : {buffer([3, *shape])} -> {buffer(shape)}"
        view = k.op(f"ttg.memdesc_index {index}")
        k.lines.append(
            f"ttg.local_store {k.argument(source)}, {view} : {source} -> {buffer(shape)}"
        )
    type_, dim = buffer(shape), rng.randrange(2)
    if rng.random() < 0.4 and shape[dim] > 1:
        part = [size >> (d == dim) for d, size in enumerate(shape)]
        offsets = [size * (d == dim) for d, size in enumerate(part)]
        view = k.op(f"ttg.memdesc_subslice {view}{offsets} : {type_} -> {buffer(part, shape)}")
        type_, shape = buffer(part, shape), part
    encoding = k.encoding(shape)
    value = k.op(f"ttg.local_load {view} : {type_} -> {tensor(shape, encoding, element)}")
    k.store(value, shape, encoding, element)


def _combiner(k: SmallKernel, name: str) -> tuple[list[str], str]:
    """Its element types, and its region: one op, or a pair of results that do not commute."""
    if k.rng.random() < 0.25:
        lines = [
            "^bb0(%a: f32, %i: i32, %b: f32, %j: i32):",
            "%c = arith.cmpf ogt, %a, %b : f32",
            "%x = arith.select %c, %a, %b : f32",
            "%y = arith.select %c, %i, %j : i32",
            f"tt.{name}.return %x, %y : f32, i32",
        ]
        return ["f32", "i32"], "\n".join(lines)
    element = k.rng.choice(ELEMENTS)
    op = k.rng.choice(FOLDS["i" if element[0] == "i" else "f"])
    body = f"%x = arith.{op} %a, %b : {element}\ntt.{name}.return %x : {element}"
    return [element], f"^bb0(%a: {element}, %b: {element}):\n{body}"


def _fold(
    k: SmallKernel,
    name: str,
    shape: Sequence[int],
    encoding: str,
    attributes: str,
    new_shape: Sequence[int],
    new_encoding: str,
) -> None:
    elements, region = _combiner(k, name)
    types = [tensor(shape, encoding, element) for element in elements]
    results = [tensor(new_shape, new_encoding, e) if new_shape else e for e in elements]
    call = f'"tt.{name}"({", ".join(map(k.argument, types))}) <{{{attributes}}}> ({{\n{region}\n}})'
    value = k.op(f"{call} : ({', '.join(types)}) -> ({', '.join(results)})", len(elements))
    for n, element in enumerate(elements):
        k.store(value + f"#{n}" * (len(elements) > 1), new_shape, new_encoding, element)


def reduction(k: SmallKernel) -> None:
    shape = k.shape()
    encoding, axis = k.encoding(shape), k.rng.randrange(len(shape))
    rest, sliced = shape[:axis] + shape[axis + 1 :], f"dim = {axis}, parent = {encoding}"
    _fold(k, "reduce", shape, encoding, f"axis = {axis} : i32", rest, f"#ttg.slice<{{{sliced}}}>")


def scan(k: SmallKernel) -> None:
    shape = k.shape()
    encoding, reverse = k.encoding(shape, only_blocked=True), k.rng.choice(["true", "false"])
    attributes = f"axis = {k.rng.randrange(len(shape))} : i32, reverse = {reverse}"
    _fold(k, "scan", shape, encoding, attributes, shape, encoding)


def gather(k: SmallKernel) -> None:
    """The check tries every index in every thread, so a long axis is past its limit."""
    shape, element = [min(size, 32) for size in k.shape(2)], k.rng.choice(ELEMENTS[:6])
    axis, encodings = k.rng.randrange(2), [k.encoding(shape, only_blocked=True) for _ in range(2)]
    encoding = k.rng.choice(encodings)
    types = tensor(shape, encodings[0], element), tensor(shape, encoding, "i32")
    operands = "{}[{}]".format(*map(k.argument, types))
    typing = f"({', '.join(types)}) -> {tensor(shape, encoding, element)}"
    value = k.op(f"tt.gather {operands} {{axis = {axis} : i32}} : {typing}")
    k.store(value, shape, encoding, element)


def histogram(k: SmallKernel) -> None:
    shape, bins = [1 << k.rng.randint(3, 9)], [1 << k.rng.randint(1, 7)]
    source, encoding = k.encoding(shape, only_blocked=True), k.encoding(bins, only_blocked=True)
    keys, mask = (k.argument(tensor(shape, source, element)) for element in ("i32", "i1"))
    typing = f"{tensor(shape, source, 'i32')} -> {tensor(bins, encoding, 'i32')}"
    value = k.op(f"tt.histogram {k.rng.choice([keys, f'{keys}, {mask}'])} : {typing}")
    k.store(value, bins, encoding, "i32")


def masked_copy(k: SmallKernel) -> None:
    """Rows of a matrix, through ranges, views, vectors, masks, a cast and perhaps an atomic."""
    rng, shape, element = k.rng, k.shape(2), k.rng.choice(ELEMENTS[:6])
    encoding, indices = k.encoding(shape), []

    def tile(element: str) -> str:
        return tensor(shape, encoding, element)

    def splat(type_: str, hint: str = " {tt.divisibility = 16 : i32}") -> str:
        return k.op(f"tt.splat {k.argument(type_ + hint)} : {type_} -> {tile(type_)}")

    for dim, size in enumerate(shape):
        line = tensor([size], f"#ttg.slice<{{dim = {1 - dim}, parent = {encoding}}}>", "i32")
        thin = tensor([size if d == dim else 1 for d in range(2)], encoding, "i32")
        value = k.op(f"tt.make_range {{start = 0 : i32, end = {size} : i32}} : {line}")
        value = k.op(f"tt.expand_dims {value} {{axis = {1 - dim} : i32}} : {line} -> {thin}")
        indices.append(k.op(f"tt.broadcast {value} : {thin} -> {tile('i32')}"))
    rows = k.op(f"arith.muli {indices[0]}, {splat('i32')} : {tile('i32')}")
    offsets = k.op(f"arith.addi {rows}, {indices[1]} : {tile('i32')}")
    bound = splat("i32") if rng.random() < 0.7 else splat("i32", "")
    mask = k.op(
        f"arith.cmpi slt, {rng.choice(indices)}, {bound} : {tile('i1').replace('i1,', 'i32,', 1)}"
    )

    def pointers(element: str) -> tuple[str, str]:
        type_ = f"!tt.ptr<{element}>"
        return k.op(f"tt.addptr {splat(type_)}, {offsets} : {tile(type_)}, {tile('i32')}"), tile(
            type_
        )

    other = rng.choice(["0", "-2", "7"]) + ".0" * (element[0] != "i")
    other = k.op(f"arith.constant dense<{other}> : {tile(element)}")
    source, type_ = pointers(element)
    value = k.op(f"tt.load {source}, {mask}, {other} : {type_}")
    if element == "f32":
        element = rng.choice(["f16", "bf16"])
        value = k.op(f"arith.truncf {value} : {tile('f32')} to {tile(element)}")
    target, type_ = pointers(element)
    if element != "i8" and rng.random() < 0.3:
        update = (
            f"{'add' if element[0] == 'i' else 'fadd'}, relaxed, gpu, {target}, {value}, {mask}"
        )
        typing = f"({type_}, {tile(element)}, {tile('i1')}) -> {tile(element)}"
        value = k.op(f"tt.atomic_rmw {update} : {typing}")
    k.lines.append(f"tt.store {target}, {value}, {mask} : {type_}")


KINDS = [conversion, staging, reduction, scan, gather, histogram, masked_copy]


def random_kernel(rng: Random, kind: Callable[[SmallKernel], None], chip: str | None = None) -> str:
    kernel = SmallKernel(rng, chip or rng.choice(HUNTED))
    kind(kernel)
    return str(kernel)
