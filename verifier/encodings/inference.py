"""The encoding that Triton infers for the result of a reshape."""

from __future__ import annotations

from collections.abc import Iterator
from math import prod

from verifier.core.caches import remembered
from verifier.encodings import reshape_rule
from verifier.encodings.base import encoding_of
from verifier.encodings.builders import blocked_with, linear_with, needs_generic_linear, slice_of
from verifier.encodings.distributed import Blocked, Linear, Slice
from verifier.encodings.errors import NoLayoutError, require
from verifier.encodings.gf2 import log2
from verifier.encodings.layout import LinearLayout
from verifier.encodings.lookup import checked_shape, layout_of
from verifier.encodings.reshape_rule import Boxes
from verifier.encodings.tile import Bases, LayoutDraft, row_major, share_of_cta
from verifier.ir.attributes import Attribute, Named
from verifier.ir.types import Shape, TensorType


@remembered()
def infer_reshape(
    source: TensorType, shape: Shape, hint: Attribute | None = None, allow_reorder: bool = False
) -> Attribute:
    """An encoding for `shape` to which a reshape of `source` moves nothing, spelt as by Triton 3.9.

    Forward, pass the op's source and its present result encoding as the hint; backward, its result
    and its present source encoding. Raises one of the errors of `verifier.encodings.errors`.
    """
    layout = layout_of(source)
    require(shape, "Triton has no encoding that spreads a tensor of rank 0 over its threads")
    require(
        prod(checked_shape(shape)) == source.size,
        f"a reshape cannot turn {source.size} elements into {prod(shape)}",
    )
    if (
        allow_reorder
        and hint is not None
        and _is_free(layout, source.replace(shape=shape, encoding=hint))
    ):
        return hint
    return next(_spellings(source, shape))


def _is_free(layout: LinearLayout, hinted: TensorType) -> bool:
    try:
        source, hint = layout.distinct, layout_of(hinted).distinct
    except NoLayoutError:
        return False
    alike = all(source.count(name) == hint.count(name) for name in source.bases)
    return alike and bool(reshape_rule.is_free_view(source.matrix, hint.matrix))


def _spellings(source: TensorType, shape: Shape) -> Iterator[Attribute]:
    """Spellings of the layout with the source's row-major bases, the preferred one first."""
    assert isinstance(source.encoding, Named)
    encoding, layout = encoding_of(source.encoding), layout_of(source)
    old, new = _logs(source.shape), _logs(shape)
    generic = source.encoding.name == "#ttg.generic_linear" or needs_generic_linear(layout)
    if layout.distinct is layout and not generic and not isinstance(encoding, Linear):
        for dim in range(len(old)):
            if reshape_rule.is_slice(old, new, dim):
                yield slice_of(source, dim)
    if isinstance(encoding, Slice) and reshape_rule.is_slice(new, old, encoding.dim):
        parent = source.encoding.fields["parent"]
        if layout_of(TensorType(shape, source.element, parent)).inputs == layout.inputs:
            yield parent
    if isinstance(encoding, Blocked) and source.shape:
        if shape == source.shape:
            yield source.encoding
        yield from _blocked_spellings(encoding, source.shape, shape)
    bases = {
        name: tuple(tuple(reshape_rule.reshaped_basis(basis, old, new)) for basis in vectors)
        for name, vectors in layout.coordinate_bases().items()
    }
    yield linear_with(bases, generic)


def _blocked_spellings(source: Blocked, old: Shape, new: Shape) -> Iterator[Attribute]:
    boxes = boxes_of(source)
    # With more CTAs than elements, Triton's default for the new shape can move elements.
    is_usual = source.ctas <= prod(old) and source.cga == _default_cga(old, source.ctas)
    if is_usual and reshape_rule.is_default(_logs(share_of_cta(old, source.cga)), boxes):
        cga = _default_cga(new, source.ctas)
        share = _logs(share_of_cta(new, cga))
        yield blocked_encoding(reshape_rule.default_boxes(share, *map(sum, boxes.levels[1:])), cga)
    if not source.cga and reshape_rule.stays_blocked(_logs(old), _logs(new), boxes):
        yield blocked_encoding(reshape_rule.reshaped_boxes(_logs(old), _logs(new), boxes))


def _default_cga(shape: Shape, ctas: int) -> Bases:
    """CTAs split the first dimension as far as they can, then the next."""
    splits = []
    for size in shape:
        splits.append(min(size, ctas))
        ctas //= splits[-1]
    tile = LayoutDraft(shape)
    tile.steps("block", row_major(len(shape)), tuple(splits))
    return tile.written("block")


def boxes_of(blocked: Blocked) -> Boxes:
    return Boxes(list(map(_logs, blocked.levels)), _inverse(blocked.order))


def blocked_encoding(boxes: Boxes, cga: Bases = ()) -> Named:
    levels = (tuple(1 << bits for bits in level) for level in boxes.levels)
    return blocked_with(levels, _inverse(tuple(boxes.places)), cga)


def _logs(shape: Shape) -> Shape:
    return tuple(map(log2, shape))


def _inverse(permutation: Shape) -> Shape:
    return tuple(map(permutation.index, range(len(permutation))))
