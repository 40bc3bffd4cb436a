"""The source encoding that Triton infers from the result's, for ops that move dimensions.

Spelling matters, since the slice compares encodings as attributes. Each function gives None where
Triton infers nothing, and may raise one of the errors of `verifier.encodings.errors`.
"""

from __future__ import annotations

from dataclasses import replace

from verifier.encodings import encoding_of, layout_of
from verifier.encodings.distributed import Blocked, Slice
from verifier.encodings.repairs import result_encoding
from verifier.encodings.spelling import attribute
from verifier.encodings.tile import Bases
from verifier.ir.attributes import Attribute, Named
from verifier.ir.module import Form
from verifier.ir.types import Shape, TensorType


def before_reduce(form: Form, result: TensorType) -> Attribute | None:
    return _parent(result, form.attributes["axis"])


def before_expand_dims(form: Form, result: TensorType) -> Attribute | None:
    assert result.encoding is not None
    return attribute("#ttg.slice", dim=form.attributes["axis"], parent=result.encoding)


def before_trans(form: Form, result: TensorType) -> Attribute | None:
    order = form.attributes["order"]
    back = tuple(map(order.index, range(len(order))))
    if back == tuple(range(len(order))):
        return result.encoding

    def permuted(sizes: Shape) -> Shape:
        return tuple(sizes[dim] for dim in back)

    if isinstance(old := encoding_of(result.encoding), Blocked):
        fastest = tuple(order[dim] for dim in old.order)
        return _blocked(list(map(permuted, _levels(old))), fastest, tuple(map(permuted, old.cga)))
    inverse = replace(form, attributes={"order": back})
    return result_encoding(inverse, layout_of(result), permuted(result.shape))


def before_join(form: Form, result: TensorType) -> Attribute | None:
    old, last = encoding_of(result.encoding), len(result.shape) - 1
    if (
        isinstance(old, Blocked)
        and [sizes[last] for sizes in _levels(old)] == [2, 1, 1]
        and not any(basis[last] for basis in old.cga)
    ):
        order = tuple(dim for dim in old.order if dim != last)
        cga = tuple(basis[:last] for basis in old.cga)
        return _blocked([sizes[:last] for sizes in _levels(old)], order, cga)
    return result_encoding(replace(form, name="tt.split"), layout_of(result), result.shape[:last])


def before_split(form: Form, result: TensorType) -> Attribute | None:
    old, shape, last = encoding_of(result.encoding), (*result.shape, 2), len(result.shape)
    if isinstance(old, Blocked):
        levels = [(*sizes, new) for sizes, new in zip(_levels(old), (2, 1, 1), strict=True)]
        return _blocked(levels, (last, *old.order), tuple((*basis, 0) for basis in old.cga))
    if parent := _parent(result, last):
        half = before_join(form, result.replace(shape=shape, encoding=parent))
        if half and layout_of(result.replace(encoding=half)).distinct is layout_of(result).distinct:
            return parent
    return result_encoding(replace(form, name="tt.join"), layout_of(result), shape)


def _parent(tensor: TensorType, dim: int) -> Attribute | None:
    sliced = encoding_of(tensor.encoding)
    assert isinstance(tensor.encoding, Named)
    is_along_dim = isinstance(sliced, Slice) and sliced.dim == dim
    return tensor.encoding.fields["parent"] if is_along_dim else None


def _levels(blocked: Blocked) -> list[Shape]:
    return [blocked.per_thread, blocked.per_warp, blocked.per_cta]


def _blocked(levels: list[Shape], order: Shape, cga: Bases) -> Named:
    sizes = zip(("sizePerThread", "threadsPerWarp", "warpsPerCTA"), levels, strict=True)
    return attribute(
        "#ttg.blocked", **dict(sizes), order=order, **{"CGALayout": cga} if cga else {}
    )
