"""What the prover and the replay both read off a buffer op's types and attributes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain
from typing import Any, NamedTuple, TypeAlias, TypeVar

from verifier.grammar.forms import DYNAMIC_ENTRY
from verifier.ir.attributes import Named, Parenthesized, Phrase
from verifier.ir.module import Form
from verifier.ir.types import (
    DYNAMIC,
    MemRefType,
    ScalarType,
    ShapedType,
    TensorType,
    Type,
    contents_of,
    shape_of,
)
from verifier.ops.buffers import BufferMeaning
from verifier.prover.symbolic.attributes import significant

Number = TypeVar("Number")
# For each dimension of an operand, the loop that indexes it; None where the index is 0.
Access: TypeAlias = tuple[int | None, ...]

_BOX = ("offsets", "sizes", "strides")
_UNDERSTOOD = """alignment attrs dim dimensions indexing_maps iterator_types permutation
reassociation restrict static_offsets static_output_shape static_sizes static_strides writable
tt.from_make_range tt.make_range_offset tt.make_range_size""".split()  # noqa: SIM905


class Nest(NamedTuple):
    """A linalg op as loops: the first `rank` index its results, and it folds over the others."""

    rank: int
    loops: int
    accesses: tuple[Access, ...]

    def sizes(self, shapes: Sequence[Sequence[Number]]) -> list[list[Number]]:
        """For each loop, the sizes of the dimensions that it indexes. They must all be equal."""
        sized = list(zip(chain(*self.accesses), chain(*shapes), strict=True))
        return [[size for by, size in sized if by == loop] for loop in range(self.loops)]


class Strides(NamedTuple):
    """Of a memref type. None stands for a number that is known only at run time."""

    offset: int | None
    steps: tuple[int | None, ...]


def row_major(sizes: Sequence[Number], one: Number, times: Callable[..., Number]) -> list[Number]:
    strides = [one] if sizes else []
    for size in reversed(sizes[1:]):
        strides.insert(0, times(strides[0], size))
    return strides


def strides_of(type_: MemRefType) -> Strides | None:
    """None for a layout that is not strided."""
    layout = type_.encoding
    if layout is None:
        sizes = [None if size == DYNAMIC else size for size in type_.shape]
        return Strides(0, tuple(row_major(sizes, 1, lambda a, b: a and b and a * b)))
    if not (isinstance(layout, Named) and layout.name == "strided" and layout.params):
        return None
    steps, *rest = layout.params
    if not isinstance(steps, tuple) or len(steps) != len(type_.shape):
        return None
    offset = rest[0].parts[-1] if rest and isinstance(rest[0], Phrase) else 0
    first, *others = [entry if isinstance(entry, int) else None for entry in (offset, *steps)]
    return Strides(first, tuple(others))


def box_of(
    form: Form,
    operands: Sequence[Any],
    literal: Callable[[int], Number],
    read: Callable[..., Number],
) -> list[list[Number]]:
    """Offsets, sizes and strides, with each run-time entry read from its operand."""
    box = []
    for role in _BOX:
        given = (operands[position] for position in form.roles[role])
        entries = form.attributes[f"static_{role}"]
        box.append([read(next(given)) if e == DYNAMIC_ENTRY else literal(e) for e in entries])
    return box


@cache
def kept_dims(form: Form) -> tuple[int, ...]:
    """The dimensions of a slice's box that the slice has: it may drop those of size 1."""
    is_insert = form.spec.detail is BufferMeaning.INSERT_SLICE
    shape = shape_of(form.type_of("source") if is_insert else form.result_types[0])
    kept: list[int] = []
    for dim, size in enumerate(form.attributes["static_sizes"]):
        if shape[len(kept) : len(kept) + 1] == (DYNAMIC if size == DYNAMIC_ENTRY else size,):
            kept.append(dim)
        elif size != 1:
            raise ValueError("the slice does not have the shape of its box")
    if len(kept) != len(shape):
        raise ValueError("the slice has more dimensions than its box")
    return tuple(kept)


def input_count(form: Form) -> int:
    """Of a linalg op on tensors, which has a result for each of its other operands."""
    return len(form.operand_types) - len(form.result_types)


@cache
def nest_of(form: Form) -> Nest:
    shapes = [shape_of(type_) for type_ in form.operand_types]
    accesses = _accesses(form, len(shapes[0]), len(shapes[-1]))
    if any(access != accesses[-1] for access in accesses[input_count(form) :]):
        raise ValueError("the results are indexed differently")
    loops = list(dict.fromkeys(loop for each in (accesses[-1], *accesses) for loop in each))
    if None in accesses[-1] or tuple(loops[: len(shapes[-1])]) != accesses[-1]:
        raise ValueError("the result is not indexed by distinct loops")
    if list(map(len, accesses)) != list(map(len, shapes)):
        raise ValueError("an operand is not indexed as its rank needs")
    if any(
        loop is None and size < 1
        for loop, size in zip(chain(*accesses), chain(*shapes), strict=True)
    ):
        raise ValueError("a dimension that is indexed by 0 may be empty")
    order = [loop for loop in loops if loop is not None]
    renumbered = [tuple(None if n is None else order.index(n) for n in each) for each in accesses]
    return Nest(len(shapes[-1]), len(order), tuple(renumbered))


def _accesses(form: Form, source_rank: int, rank: int) -> list[Access]:
    meaning, attributes = form.spec.detail, form.attributes
    if "indexing_maps" in attributes:
        return [_access(each) for each in attributes["indexing_maps"]]
    if meaning is BufferMeaning.TRANSPOSE:
        return [tuple(range(rank)), attributes["permutation"]]
    if meaning is BufferMeaning.MATMUL:
        *batch, row, column, inner = range(rank + 1)
        return [(*batch, row, inner), (*batch, inner, column), (*batch, row, column)]
    every = tuple(range(max(source_rank, rank)))
    others = tuple(dim for dim in every if dim not in attributes["dimensions"])
    if meaning is BufferMeaning.BROADCAST:
        return [others, every]
    return [*[every] * input_count(form), *[others] * len(form.result_types)]


def _access(affine_map: Named) -> Access:
    match affine_map.params:
        case (Phrase((Parenthesized(loops), _, Parenthesized(indices))),):
            return tuple(None if index == 0 else loops.index(index) for index in indices)
    raise ValueError("the map does not only pick loops")


@cache
def meaning_of(form: Form) -> BufferMeaning | None:
    """None for an op that is not modelled, as it is written here: it equals only itself."""
    meaning = form.spec.detail
    if not isinstance(meaning, BufferMeaning):
        return None
    # A fold is compared with all its attributes, so it may have any.
    is_fold = meaning in (BufferMeaning.REDUCE, BufferMeaning.MATMUL)
    extra = getattr(form.attributes.get("attrs"), "fields", {})
    if significant({**form.attributes, **extra}, *_UNDERSTOOD) and not is_fold:
        return None
    types = (*form.operand_types, *form.result_types)
    if not all(isinstance(contents_of(type_), ScalarType) for type_ in types):
        return None
    try:
        return meaning if _is_modelled(form, meaning) else None
    except (AttributeError, LookupError, TypeError, ValueError):
        return None


def _is_modelled(form: Form, meaning: BufferMeaning) -> bool:
    operands, results = form.operand_types, form.result_types
    shaped: list[Any] = [t for t in (*operands, *results) if isinstance(t, ShapedType)]
    match meaning:
        case BufferMeaning.POSITION:
            return isinstance(form.attributes["dim"], int)
        case BufferMeaning.REDUCE | BufferMeaning.MATMUL | BufferMeaning.GENERIC:
            return _is_nest_modelled(form, meaning)
        case BufferMeaning.RESHAPE:
            source, target = shaped[0], shaped[-1]
            is_static = all(size > 0 for size in (*source.shape, *target.shape))
            fits = (source.size, source.element) == (target.size, target.element)
            return is_static and fits and _are_tensors([operands[0], results[0]])
        case _ if len({type_.element for type_ in shaped}) != 1:
            return False
        case BufferMeaning.BROADCAST | BufferMeaning.TRANSPOSE:
            return len(operands) == 2 and _is_nest_modelled(form, meaning)
        case BufferMeaning.ALLOC | BufferMeaning.EMPTY:
            kind = MemRefType if meaning is BufferMeaning.ALLOC else TensorType
            is_plain = isinstance(results[0], kind) and shaped[0].encoding is None
            return is_plain and len(operands) == len(form.roles["sizes"]) == shaped[0].shape.count(
                DYNAMIC
            )
        case BufferMeaning.SLICE | BufferMeaning.INSERT_SLICE | BufferMeaning.REINTERPRET:
            return len(set(map(type, shaped))) == 1 and _is_box_modelled(form, meaning)
        case BufferMeaning.GET | BufferMeaning.SET:
            stays = results == operands[1:2] or not isinstance(shaped[0], TensorType)
            is_whole = len(form.roles["indices"]) == len(shaped[0].shape)
            return is_whole and (stays or meaning is BufferMeaning.GET)
        case BufferMeaning.FILL:
            is_buffer = isinstance(operands[1], MemRefType)
            return (
                operands == (shaped[0].element, shaped[0]) and results == operands[1 + is_buffer :]
            )
    source, target = shaped
    if len(source.shape) != len(target.shape):
        return False
    if meaning is BufferMeaning.CAST:
        return type(source) is type(target) and _promises_no_stride(source, target)
    if meaning is BufferMeaning.SNAPSHOT:
        return isinstance(source, MemRefType) and source.shape == target.shape
    return isinstance(target, MemRefType) and not results


def _are_tensors(types: Sequence[Type]) -> bool:
    return all(isinstance(type_, TensorType) for type_ in types)


def _is_nest_modelled(form: Form, meaning: BufferMeaning) -> bool:
    nest, results = nest_of(form), form.result_types
    if not _are_tensors(results) or results != form.operand_types[input_count(form) :]:
        return False
    if any(isinstance(type_, MemRefType) for type_ in form.operand_types):
        return False
    if meaning is BufferMeaning.GENERIC:  # `linalg.index` numbers the loops as they are written
        written = _access(form.attributes["indexing_maps"][-1])
        return written == tuple(range(len(form.attributes["iterator_types"])))
    if meaning is BufferMeaning.MATMUL:
        return len(nest.accesses) == 3 and nest.loops == nest.rank + 1
    return meaning is BufferMeaning.REDUCE or nest.loops == nest.rank


def _is_box_modelled(form: Form, meaning: BufferMeaning) -> bool:
    lists = [form.attributes[f"static_{role}"] for role in _BOX]
    for role, entries in zip(_BOX, lists, strict=True):
        is_numbers = all(isinstance(entry, int) for entry in entries)
        if not is_numbers or entries.count(DYNAMIC_ENTRY) != len(form.roles[role]):
            return False
    offsets, sizes, strides = map(len, lists)
    if meaning is BufferMeaning.REINTERPRET:
        is_buffer = isinstance(form.operand_types[0], MemRefType)
        return is_buffer and offsets == 1 and sizes == strides == len(kept_dims(form))
    kept_dims(form)
    whole = form.type_of("target" if "target" in form.roles else "source")
    goes_forward = all(stride > 0 or stride == DYNAMIC_ENTRY for stride in lists[2])
    is_pure = meaning is BufferMeaning.SLICE or isinstance(whole, TensorType)
    return is_pure and goes_forward and offsets == sizes == strides == len(shape_of(whole))


def _promises_no_stride(source: Type, target: Type) -> bool:
    """A cast to a static stride or offset is undefined unless the memref has it."""
    if not (isinstance(source, MemRefType) and isinstance(target, MemRefType)):
        return True
    had, claimed = strides_of(source), strides_of(target)
    if had is None or claimed is None:
        return False
    pairs = zip((had.offset, *had.steps), (claimed.offset, *claimed.steps), strict=True)
    return all(new in (None, old) for old, new in pairs)
