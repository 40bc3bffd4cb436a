"""What can be told of ops without running them."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from functools import cache
from typing import NamedTuple

from verifier.core.findings import Excerpt
from verifier.ir.module import Form, Module, Op, Value
from verifier.ir.types import MemRefType, shape_of
from verifier.ops.buffers import BufferMeaning
from verifier.ops.meanings import Meaning
from verifier.prover.interfaces import argument_attributes
from verifier.prover.kernel.terms import is_integer, width_of
from verifier.prover.memrefs.forms import meaning_of
from verifier.prover.symbolic.attributes import significant

_VIEWS = (BufferMeaning.SLICE, BufferMeaning.CAST)
_WRITES = (BufferMeaning.COPY, BufferMeaning.FILL, BufferMeaning.SET)
_ACCESSES = (*_VIEWS, *_WRITES, BufferMeaning.GET, BufferMeaning.SNAPSHOT)


def excerpt_of(module: Module, op: Op, label: str = "") -> Excerpt:
    return Excerpt.of(module.source, op.line, label, op.name)


class Outline(NamedTuple):
    """Two ops of one `key` compute the same from the same `inputs`, which come from outside."""

    key: Hashable
    inputs: list[Value]


def outline(op: Op) -> Outline:
    """The greedy driver hoists and shares constants, so they count as inputs wherever they are."""
    numbers: dict[Value, int] = {}
    inputs: list[Value] = []
    key: list[Hashable] = []
    ops = [
        each for each in op.walk() if each is op or each.form.spec.meaning is not Meaning.CONSTANT
    ]
    for each in ops:
        blocks = [block for region in each.regions for block in region]
        for value in (*each.results, *(value for block in blocks for value in block.arguments)):
            numbers[value] = len(numbers)
    for each in ops:
        inputs += [value for value in each.operands if value not in numbers]
        blocks_of = tuple(
            tuple((block.label, *(value.type for value in block.arguments)) for block in region)
            for region in each.regions
        )
        # A terminator ends each block, which tells where the next one starts.
        form, wiring = each.form, tuple(map(numbers.get, each.operands))
        types = form.operand_types, form.result_types
        key.append(
            (form.name, significant(form.attributes), types, wiring, blocks_of, each.successors)
        )
    return Outline(tuple(key), inputs)


def divisors_of(function: Op) -> dict[int, int]:
    """What `tt.divisibility` promises of the integer arguments, by position."""
    divisors = {}
    for position, argument in enumerate(function.regions[0][0].arguments):
        divisor = argument_attributes(function, position).get("tt.divisibility")
        is_number = is_integer(argument.type) and isinstance(divisor, int)
        if is_number and divisor and 1 < divisor < 2 ** (width_of(argument.type) - 1):
            divisors[position] = divisor
    return divisors


def private_views(function: Op) -> dict[Value, Value]:
    """Each view of an alloc that only modelled ops touch, with that alloc's result."""
    allocs: dict[Value, Value] = {}
    shared: set[Value] = set()
    pending = [
        (op, True) for op in reversed([op for block in function.regions[0] for op in block.ops])
    ]
    while pending:
        op, is_run = pending.pop()
        meaning = modelled_as(op) if is_run else None
        if meaning is BufferMeaning.ALLOC:
            allocs[op.results[0]] = op.results[0]
        elif meaning in _VIEWS and op.operands[0] in allocs:
            allocs[op.results[0]] = allocs[op.operands[0]]
        elif meaning not in _ACCESSES:
            shared.update(allocs[value] for value in op.operands if value in allocs)
        enters = is_run and is_structured(op)  # all that another op's regions use is shared
        inner = [each for region in op.regions for block in region for each in block.ops]
        pending += [(each, enters) for each in reversed(inner)]
    return {view: alloc for view, alloc in allocs.items() if alloc not in shared}


@cache
def is_pointwise(form: Form) -> bool:
    """An op of `arith`, `math` or `ub`, each element of whose result is computed alone."""
    is_arithmetic = form.spec.known and form.name.startswith(("arith.", "math.", "ub."))
    return is_arithmetic and len(form.result_types) == 1


def modelled_as(op: Op) -> BufferMeaning | None:
    """The meaning of a buffer op whose region, if it has one, only computes a scalar."""
    meaning = meaning_of(op.form)
    if not op.regions:
        return meaning
    reads = (BufferMeaning.POSITION, BufferMeaning.GET) if meaning is BufferMeaning.GENERIC else ()
    for inner in list(op.walk())[1:]:
        form = inner.form
        computes = is_pointwise(form) or meaning_of(form) in reads or form.name == "linalg.yield"
        if not computes or any(map(shape_of, form.result_types)):
            return None
    return meaning


def is_structured(op: Op) -> bool:
    """A branch or a loop that the prover enters."""
    is_control = op.form.spec.meaning in (Meaning.IF, Meaning.FOR, Meaning.WHILE)
    is_plain = not significant(op.form.attributes, "unsignedCmp", "hivm.unlikely_condition")
    return is_control and is_plain and all(len(region) <= 1 for region in op.regions)


def written_view(op: Op) -> Value | None:
    if meaning_of(op.form) not in _WRITES:
        return None
    target = op.operands[1]
    return target if isinstance(target.type, MemRefType) else None


def may_write_outside(op: Op, views: dict[Value, Value]) -> bool:
    """Whether it, or an op within it, may change memory other than that of private allocs."""
    for inner in op.walk():
        meaning, target = modelled_as(inner), written_view(inner)
        is_inert = inner.form.spec.meaning in (Meaning.YIELD, Meaning.CONDITION, Meaning.ASSUME)
        if not (meaning or is_inert or is_pointwise(inner.form) or is_structured(inner)):
            return True
        touched = inner.results[0] if meaning is BufferMeaning.ALLOC else target
        if touched and touched not in views:
            return True
    return False


def written_allocs(ops: Iterable[Op], views: dict[Value, Value]) -> list[Value]:
    """In the order of their first writes."""
    targets = filter(None, map(written_view, ops))
    return list(dict.fromkeys(views[target] for target in targets if target in views))
