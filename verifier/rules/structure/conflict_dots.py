"""What a dot demands of its two factors."""

from __future__ import annotations

from collections.abc import Iterator

from verifier.encodings import NoLayoutError, encoding_of, layout_of
from verifier.encodings.base import layout_for
from verifier.encodings.distributed import Accumulator, DotOperand
from verifier.encodings.spelling import attribute
from verifier.ir.types import ScalarType, ShapedType, TensorType, Type
from verifier.rules.structure.conflict_types import Demand

_ACCUMULATOR = 2
_REGISTER_BITS = 32
# A factor may name a parent that has another instruction shape than the accumulator.
_WITH_OWN_PARENTS = ("#ttg.nvidia_mma", "#ttg.amd_wmma")


def dot_demands(a: Type, b: Type, c: Type) -> Iterator[Demand]:
    """The types that factors need to fit the accumulator `c`. A buffer needs only a shape."""
    if not (isinstance(a, ShapedType) and isinstance(b, ShapedType) and isinstance(c, TensorType)):
        return
    batch, m, n, k = c.shape[:-2], c.shape[-2:-1], c.shape[-1:], a.shape[-1:]
    yield Demand(0, a.replace(shape=batch + m + k), _ACCUMULATOR)
    yield Demand(1, b.replace(shape=batch + k + n), 0 if b.shape[-1:] == n else _ACCUMULATOR)
    factors = {index: t for index, t in enumerate((a, b)) if isinstance(t, TensorType)}
    try:
        accumulator = encoding_of(c.encoding)
        operands = {index: encoding_of(tensor.encoding) for index, tensor in factors.items()}
    except NoLayoutError:
        return
    assert c.encoding is not None
    width = next((each.k_width for each in operands.values() if isinstance(each, DotOperand)), 0)
    if width and len(factors) == 1 and isinstance(a.element, ScalarType):
        width = max(1, _REGISTER_BITS // a.element.width)  # the other factor is read in order
    for index, operand in operands.items():
        if isinstance(operand, DotOperand) and isinstance(accumulator, Accumulator):
            ideal = operand.replace(index=index, parent=accumulator, k_width=width)
            if operand is ideal or _lies_as(factors[index], operand, ideal):
                continue
        more = {"kWidth": width} if width else {}
        wanted = attribute("#ttg.dot_op", opIdx=index, parent=c.encoding, **more)
        yield Demand(index, factors[index].replace(encoding=wanted), _ACCUMULATOR)


def _lies_as(tensor: TensorType, operand: DotOperand, ideal: DotOperand) -> bool:
    """Whether a factor names another parent than `ideal` does, and yet has the same layout."""
    name = operand.parent.name
    if name not in _WITH_OWN_PARENTS or name != ideal.parent.name:
        return False
    if operand.rank != ideal.parent.rank or operand.index != ideal.index:
        return False
    try:
        return layout_of(tensor).distinct is layout_for(ideal, tensor.shape).distinct
    except NoLayoutError:
        return False
