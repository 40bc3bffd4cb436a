"""The types that an op requires of its own operands and results, worked out once for each form."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from verifier.core.caches import remembered
from verifier.encodings import NoLayoutError, UnassignedError, encoding_of
from verifier.ir.attributes import Phrase
from verifier.ir.module import Form
from verifier.ir.types import I1, I32, UNPRINTED, ShapedType, TensorType, Type
from verifier.ops.dialects import ARITHMETIC
from verifier.ops.meanings.asynchronous import work_of
from verifier.ops.meanings.control_flow import Identity
from verifier.ops.meanings.on_memory import Allocate, LocalBuffer, Read, Write
from verifier.ops.meanings.on_tensors import (
    AddPointer,
    Constant,
    Map,
    MatrixProduct,
    Range,
    Reindex,
    Select,
)
from verifier.ops.signature import Operand, Signature, Slot, positions
from verifier.rules.structure.conflict_dots import dot_demands
from verifier.rules.structure.conflict_types import Demand, encoding_identity, same_type


@remembered(50_000)
def unmet_demand(form: Form) -> Demand | None:
    """The first of the op's demands that its types break."""
    types = form.operand_types + form.result_types
    for source in (_alike, _signature, _meaning):
        for demand in source(form, types):
            if not same_type(types[demand.position], demand.wanted):
                return demand
    return None


def with_encoding_of(type_: Type, other: Type) -> Type:
    are_shaped = isinstance(type_, ShapedType) and isinstance(other, ShapedType)
    return type_.replace(encoding=getattr(other, "encoding", None)) if are_shaped else type_


class _Ties(NamedTuple):
    """The positions among an op's operands and results whose types its signature constrains."""

    equal: list[tuple[int, ...]]
    fixed: list[Demand]
    derived: list[tuple[int, Slot, int]]  # a position, its slot, and the position of its variable


@remembered()
def _ties(signature: Signature, operands: tuple[range, ...], results: int) -> _Ties:
    first = sum(map(len, operands))
    places = list(zip(signature.operands, operands, strict=True))
    # Optional results are told apart only by their types, so those say nothing.
    places += [
        (slot, range(first + place.start, first + place.stop))
        for slot, place in zip(
            signature.results, positions(signature.results, results) or (), strict=False
        )
        if slot.arity != "?"
    ]
    groups = defaultdict(list)
    for slot, place in places:
        if place and slot.expression == slot.variable:
            groups[slot.variable].append(place)
    ties = _Ties([], [], [])
    ties.equal.extend(
        tied for group in groups.values() if len(group) > 1 for tied in zip(*group, strict=False)
    )
    for slot, place in places:
        if slot.variable is None:
            ties.fixed.extend(Demand(n, type_) for n in place for type_ in slot.types({}) or ())
        elif slot.expression != slot.variable and slot.variable in groups:
            ties.derived.extend((n, slot, groups[slot.variable][0][0]) for n in place)
    return ties


def _signature(form: Form, types: Sequence[Type]) -> Iterator[Demand]:
    if form.spec.signature is None:
        return
    ties = _ties(form.spec.signature, tuple(form.roles.values()), len(form.result_types))
    for tied in ties.equal:
        if len({types[n] for n in tied}) > 1:
            because, is_mutual = _majority({n: types[n] for n in tied})
            yield from (Demand(n, types[because], because, is_mutual) for n in tied)
    yield from ties.fixed
    for position, slot, because in ties.derived:
        wanted = slot.types({slot.variable or "": [types[because]]}) or ()
        yield from (Demand(position, type_, because) for type_ in wanted)


def _majority(keys: Mapping[int, Hashable]) -> tuple[int, bool]:
    """The first position that has the commonest key, and whether no other position has that key."""
    common, votes = Counter(keys.values()).most_common(1)[0]
    return next(n for n, key in keys.items() if key == common), votes == 1


def _alike(form: Form, types: Sequence[Type]) -> Iterator[Demand]:
    if not form.spec.alike or len(set(types)) == 1:
        return
    roles = {**form.roles, "result": range(len(form.operand_types), len(types))}
    names = roles if form.spec.alike == "*" else form.spec.alike.split()
    places = [n for name in names for n in roles[name]]
    tensors = {n: t for n in places if isinstance(t := types[n], TensorType)}
    if not tensors:
        return
    # Triton's own ops let a tensor with no encoding pass.
    is_lenient = not form.name.startswith(ARITHMETIC)
    placed = {n: t for n, t in tensors.items() if not is_lenient or _is_assigned(t)} or tensors
    keys = {n: (t.shape, encoding_identity(t.encoding)) for n, t in placed.items()}
    because, is_mutual = _majority(keys)
    model = tensors[because]
    for position in places if isinstance(form.meaning, Map | AddPointer) else tensors:
        own = types[position]
        is_free = position in tensors and is_lenient and not _is_assigned(tensors[position])
        wanted = model.with_scalar(own.scalar)
        if own is not UNPRINTED:
            wanted = with_encoding_of(wanted, own) if is_free else wanted
            yield Demand(position, wanted, because, is_mutual)


def _is_assigned(tensor: TensorType) -> bool:
    try:
        encoding_of(tensor.encoding)
    except NoLayoutError as error:
        return not isinstance(error, UnassignedError)
    return True


def _meaning(form: Form, types: Sequence[Type]) -> Iterator[Demand]:
    """The demands that follow from what the op does, and that its signature cannot express."""
    roles, result = form.roles, len(form.operand_types)
    match work_of(form):
        case Constant():
            match form.attributes.get("value"):
                case Phrase((_, ":", Type() as written)):
                    yield Demand(result, written)
        case Range():
            match form.attributes.get("start"), form.attributes.get("end"):
                case int(start), int(end):
                    wanted = TensorType((end - start,), I32, None)
                    yield Demand(result, with_encoding_of(wanted, types[result]))
        case Reindex() if "scalar" in roles:
            yield Demand(0, types[result].scalar, result)
        case Select():
            yield Demand(0, types[0].with_scalar(I1))
        case Identity() if len(types) == 2:
            yield Demand(result, with_encoding_of(types[0], types[result]), 0)
        case Read(LocalBuffer()):
            yield from _moved(types, result, roles["buffer"][0])
        case Write(LocalBuffer(), Operand()):
            yield from _moved(types, roles["value"][0], roles["buffer"][0])
        case Allocate() if roles["value"]:
            yield from _moved(types, roles["value"][0], result)
        case MatrixProduct() if "a_scale" not in roles:
            yield from dot_demands(types[0], types[1], types[2])


def _moved(types: Sequence[Type], tensor: int, buffer: int) -> Iterator[Demand]:
    """A tensor that goes to or from a buffer has the buffer's shape and element type."""
    memory = types[buffer]
    if isinstance(memory, ShapedType):
        wanted = TensorType(memory.shape, memory.element, None)
        yield Demand(tensor, with_encoding_of(wanted, types[tensor]), buffer)
