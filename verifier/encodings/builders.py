"""Builds encoding attributes, as Triton writes those that it infers."""

from __future__ import annotations

from collections.abc import Iterable

from verifier.encodings.base import encoding_of
from verifier.encodings.distributed import Slice
from verifier.encodings.layout import LinearLayout
from verifier.encodings.spelling import attribute
from verifier.encodings.tile import Bases
from verifier.encodings.views import doubled
from verifier.ir.attributes import Attribute, Named
from verifier.ir.types import Shape, TensorType


def linear_encoding(layout: LinearLayout) -> Named:
    """The layout's own bases, as `linear` if that can hold them."""
    return linear_with(layout.coordinate_bases(), needs_generic_linear(layout))


def linear_with(bases: dict[str, Bases], generic: bool) -> Named:
    return attribute("#ttg.generic_linear" if generic else "#ttg.linear", **bases)


def needs_generic_linear(layout: LinearLayout) -> bool:
    """Whether a basis repeats or has several bits, which a plain `linear` cannot hold."""
    used = [basis for basis in layout.matrix if basis]
    return len(used) != layout.span.rank or any(basis.bit_count() > 1 for basis in used)


def blocked_with(levels: Iterable[Shape], order: Shape, cga: Bases) -> Named:
    """A `blocked` attribute. `levels` are as in `Blocked.levels`."""
    sizes = zip(("sizePerThread", "threadsPerWarp", "warpsPerCTA"), levels, strict=True)
    return attribute(
        "#ttg.blocked", **dict(sizes), order=order, **{"CGALayout": cga} if cga else {}
    )


def slice_of(tensor: TensorType, dim: int) -> Named:
    """The `slice` attribute that leaves `dim` out of the tensor's encoding."""
    assert tensor.encoding is not None
    return attribute("#ttg.slice", dim=dim, parent=tensor.encoding)


def parent_of(tensor: TensorType, dim: int) -> Attribute | None:
    """The parent of the tensor's encoding, if that is a `slice` along `dim`."""
    sliced = encoding_of(tensor.encoding)
    assert isinstance(tensor.encoding, Named)
    is_along_dim = isinstance(sliced, Slice) and sliced.dim == dim
    return tensor.encoding.fields["parent"] if is_along_dim else None


def doubled_encoding(half: LinearLayout, shape: Shape, index_bit: int, register_bit: int) -> Named:
    """An encoding for twice the elements, in which a new register bit gives a new index bit."""
    return linear_encoding(LinearLayout(shape, doubled(half, index_bit, register_bit).inputs))
