"""Compares the address of each element in a view of shared memory with that in its source."""

from __future__ import annotations

from verifier.core.findings import Finding, Verdict
from verifier.core.wording import spell_shape
from verifier.encodings import (
    NoLayoutError,
    TensorMemory,
    UnassignedError,
    UnknownEncodingError,
    encoding_of,
    layout_of,
    short_spelling,
)
from verifier.encodings.gf2 import is_power_of_two
from verifier.encodings.layout import flatten, unflatten
from verifier.encodings.shared import NvmmaShared
from verifier.encodings.spelling import attribute
from verifier.ir.attributes import Named
from verifier.ir.module import Form
from verifier.ir.types import MemDescType, Shape
from verifier.ops.spec import BufferViewRule
from verifier.rules.registry import Context
from verifier.targets.copy_engines.access import element_bits
from verifier.targets.copy_engines.addresses import (
    GaveUpError,
    Placement,
    Sighting,
    allocation_of,
    displaced_index,
    placement_of,
    sightings_json,
    sightings_table,
)

_RULE = "buffer-view-moves-element"
_FLAG_NOTE = (
    "Up to Triton 3.7, an unswizzled nvmma_shared is row-major whether or not it is transposed."
    " In the other releases this view is wrong."
)


def check_view(form: Form, context: Context) -> Finding | None:
    source, result = form.operand_types[0], form.result_types[0]
    view = form.spec.buffer_view
    assert view is not None
    kind = view.kind
    if not isinstance(source, MemDescType) or not isinstance(result, MemDescType):
        return _refuted(kind, "does not fit its types: it goes from a buffer to a buffer")
    numbers = form.attributes.get("order" if kind == "trans" else "offsets", ())
    if reason := _shape_fault(view, source, result, numbers):
        return _refuted(kind, f"does not fit its types: {reason}")
    notes = (
        f"source: {short_spelling(source.encoding)}",
        f"result: {short_spelling(result.encoding)}",
    )
    try:
        if isinstance(encoding_of(source.encoding), TensorMemory):
            context.skipped["views of tensor memory"] += 1
            return None
        if kind == "subslice" and (finding := _misaligned(source, result, numbers)):
            return finding
        sides = _placements(kind, source, result, numbers)
        if sides is None:
            raise UnknownEncodingError("its types do not say where it lies in its source")
        if isinstance(sides, str):
            return _refuted(kind, sides, notes=notes)
        held, viewed = sides
        solves = context.solve_all_views or context.solver.emit_to is not None
        is_plain = held[1:] == viewed[1:] and not solves
        index = None if is_plain else displaced_index(_RULE, held, viewed, context.solver)
    except (UnknownEncodingError, GaveUpError) as error:
        message = f"this memdesc_{kind} could not be checked: {error}"
        return Finding(_RULE, Verdict.UNKNOWN, message, notes=notes)
    except UnassignedError:
        context.skipped["views of buffers that have no layout, such as rows of barriers"] += 1
        return None
    except NoLayoutError:
        context.skipped["buffer views without a legal encoding"] += 1
        return None
    if remark := _release_remark(kind, source, result, numbers, holds=index is None):
        return Finding(_RULE, Verdict.PROVED, remark, notes=(_FLAG_NOTE, *notes))
    if index is None:
        return None
    bits = element_bits(source)
    first, second = (
        Sighting.of("source", held, index, bits),
        Sighting.of("result", viewed, index, bits),
    )
    if kind == "trans":
        element = tuple(second.element[numbers.index(dim)] for dim in range(len(numbers)))
        first = first._replace(element=element)
    return _displaced(kind, first, second, notes)


def _release_remark(
    kind: str, source: MemDescType, result: MemDescType, order: Shape, holds: bool
) -> str | None:
    """The message for a view that is right in only some releases. `holds` says if it is in 3.9."""
    older = _as_in_37(source), _as_in_37(result)
    # Only a reshape has its result's encoding inferred from where the elements lie.
    if older == (source, result) or not (holds or kind == "reshape"):
        return None
    sides = _placements(kind, *older, order)
    if not isinstance(sides, tuple) or (sides[0][1:] == sides[1][1:]) == holds:
        return None
    releases = "3.8 or newer" if holds else "3.7 or older"
    return f"this memdesc_{kind} is proved assuming that Triton {releases} wrote it"


def _as_in_37(buffer: MemDescType) -> MemDescType:
    encoding, written = encoding_of(buffer.encoding), buffer.encoding
    if not isinstance(encoding, NvmmaShared) or encoding.swizzle or not encoding.transposed:
        return buffer
    assert isinstance(written, Named)
    return buffer.replace(
        encoding=attribute(written.name, **written.fields | {"transposed": False})
    )


def _shape_fault(
    view: BufferViewRule, source: MemDescType, result: MemDescType, numbers: object
) -> str | None:
    if source.element != result.element:
        return f"it cannot turn {source.element} elements into {result.element}"
    if not isinstance(numbers, tuple) or not all(isinstance(n, int) for n in numbers):
        return "it needs a list of integers"
    if min(source.shape + result.shape, default=0) < 1:
        return "a buffer needs at least one element"
    fits = view.fits(source.shape, result.shape, numbers)
    detail = f" with {list(numbers)}" if numbers else ""
    return (
        None
        if fits
        else f"{spell_shape(source.shape)} does not give {spell_shape(result.shape)}{detail}"
    )


def _placements(
    kind: str, source: MemDescType, result: MemDescType, order: Shape
) -> tuple[Placement, Placement] | str | None:
    """Where source and result have each element, under one numbering of the elements."""
    if kind == "reshape":
        # A ring of three is placed as one of four, and so numbered alike on both sides.
        if not is_power_of_two(source.size) and source.shape[0] != result.shape[0]:
            return None
        return placement_of(source), placement_of(result)
    held, viewed = allocation_of(source), allocation_of(result)
    if kind == "trans":
        held = held.transposed(order)
    elif len(held.shape) == len(viewed.shape) + 1:
        viewed = viewed.repeated(held.shape[0], layout_of(result).count("offset"))
    elif len(source.shape) == 1 and result.size == 1:
        return placement_of(result), placement_of(result)
    elif len(held.shape) == len(viewed.shape) > encoding_of(result.encoding).rank:
        held = held.corner((viewed.shape[0], *held.shape[1:]))
    if held.shape == viewed.shape:
        return held, viewed
    if kind == "subview":  # its result need not name the allocation
        part = placement_of(result)
        if len(held.shape) != len(part.shape) or any(map(int.__lt__, held.shape, part.shape)):
            return None
        return None if (corner := held.corner(part.shape)) == part else (corner, part)
    own, sources = spell_shape(viewed.shape), spell_shape(held.shape)
    return f"has the allocation {own}, and its source has {sources}"


def _misaligned(source: MemDescType, result: MemDescType, offsets: Shape) -> Finding | None:
    """A slice's offsets are XORed into an index, which is adding them only if no bit is shared."""
    whole = allocation_of(source)
    first = len(offsets) - encoding_of(source.encoding).rank
    for dim in range(first, len(offsets)):
        if overlap := offsets[dim] & (result.shape[dim] - 1):
            step = overlap & -overlap
            element = tuple(step * (d == dim) for d in range(len(offsets)))
            meant = flatten([a + b for a, b in zip(offsets, element, strict=True)], whole.shape)
            used = flatten(offsets, whole.shape) ^ flatten(element, whole.shape)
            bits = element_bits(source)
            wrong = Sighting.of("result", whole, used, bits)._replace(element=element)
            note = f"That is where the source has {list(unflatten(used, whole.shape))}."
            advice = f"make offset {offsets[dim]} a multiple of {result.shape[dim]}"
            right = Sighting.of("source", whole, meant, bits)
            return _displaced("subslice", right, wrong, (note,), advice)
    return None


def _displaced(
    kind: str,
    source: Sighting,
    result: Sighting,
    notes: tuple[str, ...],
    advice: str = "give the result the encoding that Triton infers for this view",
) -> Finding:
    story = (
        f"Source {list(source.element)} lies at {source}, and the result looks for it, as"
        f" {list(result.element)}, at {result}."
    )
    return Finding(
        _RULE,
        Verdict.REFUTED,
        f"this memdesc_{kind} looks for an element at the wrong address",
        tables=(sightings_table(source, result),),
        notes=(story, *notes),
        help=advice,
        counterexample=sightings_json(source, result),
    )


def _refuted(kind: str, claim: str, notes: tuple[str, ...] = ()) -> Finding:
    return Finding(_RULE, Verdict.REFUTED, f"this memdesc_{kind} {claim}", notes=notes)
