"""What one op demands of its own operands and results, worked out once for each form.

A position counts the operands and then the results.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from verifier.encodings import NoLayoutError, UnassignedError, encoding_of, layout_of
from verifier.encodings.base import layout_for
from verifier.encodings.distributed import Accumulator, DotOperand
from verifier.encodings.spelling import attribute
from verifier.ir.attributes import Phrase
from verifier.ir.module import Form
from verifier.ir.types import I1, I32, UNPRINTED, ShapedType, TensorType, Type
from verifier.ops.meanings import Meaning
from verifier.ops.signature import Slot, positions
from verifier.rules.conflict_types import encoding_identity, same_type


class Demand(NamedTuple):
    """The type that `position` must have, because of the type at `because`, if there is one.

    It is `mutual` if nothing says which of the two is the wrong one.
    """

    position: int
    wanted: Type
    because: int | None = None
    mutual: bool = False


def unmet_demand(form: Form) -> Demand | None:
    types = form.operand_types + form.result_types
    for source in (_alike, _signature, _meaning):
        for demand in source(form, types):
            if not same_type(types[demand.position], demand.wanted):
                return demand
    return None


def with_encoding_of(type_: Type, other: Type) -> Type:
    are_shaped = isinstance(type_, ShapedType) and isinstance(other, ShapedType)
    return type_.replace(encoding=getattr(other, "encoding", None)) if are_shaped else type_


def _signature(form: Form, types: Sequence[Type]) -> Iterator[Demand]:
    signature = form.spec.signature
    if signature is None:
        return
    first = len(form.operand_types)
    places: list[tuple[Slot, range]] = [(s, form.roles[s.role]) for s in signature.operands]
    results = positions(signature.results, len(form.result_types)) or ()
    # Optional results are told apart only by their types, so those say nothing.
    places += [
        (slot, range(first + place.start, first + place.stop))
        for slot, place in zip(signature.results, results, strict=False)
        if slot.arity != "?"
    ]
    groups = defaultdict(list)
    for slot, place in places:
        if slot.expression == slot.variable and (place or slot.arity == "*"):
            groups[slot.variable].append(place)
    spellings = {name: [tuple(types[n] for n in p) for p in each] for name, each in groups.items()}
    # The odd one out is the one to blame.
    bound = {name: Counter(each).most_common(1)[0][0] for name, each in spellings.items()}
    for slot, place in places:
        wanted = slot.types(bound)
        if slot.variable is None:
            yield from (Demand(position, type_) for position in place for type_ in wanted or ())
        elif wanted:
            group, spelt = groups[slot.variable], spellings[slot.variable]
            source = group[spelt.index(bound[slot.variable])]
            is_tie = slot.expression == slot.variable and spelt.count(bound[slot.variable]) == 1
            for position, type_, because in zip(place, wanted, source, strict=False):
                yield Demand(position, type_, because, is_tie)


def _alike(form: Form, types: Sequence[Type]) -> Iterator[Demand]:
    roles = {**form.roles, "result": range(len(form.operand_types), len(types))}
    names = roles if form.spec.alike == "*" else form.spec.alike.split()
    places = [n for name in names for n in roles[name]]
    tensors = {n: t for n in places if isinstance(t := types[n], TensorType)}
    if not tensors:
        return
    # Triton's own ops let a tensor with no encoding pass.
    is_lenient = not form.name.startswith(("arith.", "math."))
    placed = {n: t for n, t in tensors.items() if not is_lenient or _is_assigned(t)} or tensors
    keys = {n: (t.shape, encoding_identity(t.encoding)) for n, t in placed.items()}
    common, votes = Counter(keys.values()).most_common(1)[0]
    because = next(n for n, key in keys.items() if key == common)
    model = tensors[because]
    for position in places if form.spec.meaning in _ALL_TENSORS else tensors:
        own = types[position]
        is_free = position in tensors and is_lenient and not _is_assigned(tensors[position])
        wanted = model.with_scalar(own.scalar)
        if own is not UNPRINTED:
            wanted = with_encoding_of(wanted, own) if is_free else wanted
            yield Demand(position, wanted, because, votes == 1)


_ALL_TENSORS = (Meaning.ELEMENTWISE, Meaning.ADD_POINTER)


def _is_assigned(tensor: TensorType) -> bool:
    try:
        encoding_of(tensor.encoding)
    except NoLayoutError as error:
        return not isinstance(error, UnassignedError)
    return True


def _meaning(form: Form, types: Sequence[Type]) -> Iterator[Demand]:
    """What a signature cannot say."""
    roles, result = form.roles, len(form.operand_types)
    match form.spec.meaning:
        case Meaning.CONSTANT:
            match form.attributes.get("value"):
                case Phrase((_, ":", Type() as written)):
                    yield Demand(result, written)
        case Meaning.RANGE:
            match form.attributes.get("start"), form.attributes.get("end"):
                case int(start), int(end):
                    wanted = TensorType((end - start,), I32, None)
                    yield Demand(result, with_encoding_of(wanted, types[result]))
        case Meaning.VIEW if form.name == "tt.splat":
            yield Demand(0, types[result].scalar, result)
        case Meaning.SELECT:
            yield Demand(0, types[0].with_scalar(I1))
        case Meaning.IDENTITY if len(types) == 2:
            yield Demand(result, with_encoding_of(types[0], types[result]), 0)
        case Meaning.LOCAL_LOAD:
            yield from _moved(types, result, roles["buffer"][0])
        case Meaning.LOCAL_STORE:
            yield from _moved(types, roles["value"][0], roles["buffer"][0])
        case Meaning.LOCAL_ALLOC if roles["value"]:
            yield from _moved(types, roles["value"][0], result)
        case Meaning.DOT if form.name == "tt.dot":
            yield from _dot_operands(types)


def _moved(types: Sequence[Type], tensor: int, buffer: int) -> Iterator[Demand]:
    """A tensor that goes to or from a buffer has the buffer's shape and element type."""
    memory = types[buffer]
    if isinstance(memory, ShapedType):
        wanted = TensorType(memory.shape, memory.element, None)
        yield Demand(tensor, with_encoding_of(wanted, types[tensor]), buffer)


def _dot_operands(types: Sequence[Type]) -> Iterator[Demand]:
    match types:
        case TensorType() as a, TensorType() as b, TensorType() as c, _ if len(c.shape) >= 2:
            *batch, m, n = c.shape
            k = a.shape[-1:]
        case _:
            return
    yield Demand(0, a.replace(shape=(*batch, m, *k)), 2)
    yield Demand(1, b.replace(shape=(*batch, *k, n)), 0 if b.shape[-1:] == (n,) else 2)
    try:
        accumulator, *operands = (encoding_of(tensor.encoding) for tensor in (c, a, b))
    except NoLayoutError:
        return
    assert c.encoding is not None
    widths = [operand.k_width for operand in operands if isinstance(operand, DotOperand)]
    width = {"kWidth": widths[0]} if widths and widths[0] else {}
    for index, (tensor, operand) in enumerate(zip((a, b), operands, strict=True)):
        if isinstance(operand, DotOperand) and isinstance(accumulator, Accumulator):
            ideal = operand.replace(index=index, parent=accumulator, k_width=widths[0])
            if operand is ideal or _is_same_layout(tensor, operand, ideal):
                continue
        wanted = attribute("#ttg.dot_op", opIdx=index, parent=c.encoding, **width)
        yield Demand(index, tensor.replace(encoding=wanted), 2)


def _is_same_layout(tensor: TensorType, operand: DotOperand, ideal: DotOperand) -> bool:
    """The operands of `wgmma` and of AMD's `wmma` may name a parent of their own."""
    if operand.parent.name not in ("#ttg.nvidia_mma", "#ttg.amd_wmma"):
        return False
    if operand.parent.name != ideal.parent.name or operand.rank != ideal.rank:
        return False
    try:
        return layout_of(tensor).distinct is layout_for(ideal, tensor.shape).distinct
    except NoLayoutError:
        return False
