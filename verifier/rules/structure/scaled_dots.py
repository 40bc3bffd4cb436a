"""The layouts in which a scaled dot on a matrix unit reads its factors and its scales."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import prod

from verifier.core.findings import Finding, Verdict
from verifier.encodings import (
    LinearLayout,
    NoLayoutError,
    UnknownEncodingError,
    encoding_of,
    layout_of,
    short_spelling,
)
from verifier.encodings.amd import Mfma, Wmma
from verifier.encodings.base import layout_for
from verifier.encodings.distributed import DotOperand
from verifier.encodings.gf2 import identity, log2
from verifier.encodings.layout import flatten
from verifier.encodings.nvidia import NvidiaMma
from verifier.ir.module import Form
from verifier.ir.types import Shape, TensorType, Type, shape_of
from verifier.ops.meanings.on_tensors import Factor, MatrixProduct
from verifier.ops.spec import OpSpec
from verifier.rules.registry import Context, form_rule

_RULE = "scaled-dot-layout"
_Unit = Mfma | Wmma | NvidiaMma
_K_WIDTHS = {Mfma: 16, Wmma: 16, NvidiaMma: 4}  # in bytes


def _has_scales_in_registers(spec: OpSpec) -> bool:
    slots = spec.signature.operands if spec.signature else ()
    return not spec.effect and any(slot.role == "a_scale" for slot in slots)


@form_rule(_RULE, _has_scales_in_registers)
def scaled_dot_layout(form: Form, context: Context) -> Finding | None:
    """A scaled dot on a matrix unit has its factors and scales where the instruction reads them.

    Once the accumulator of `tt.dot_scaled` has an MFMA, WMMA or MMA encoding, the lowering hands
    registers to the instruction by their numbers. Triton's verifier does not look at the layouts,
    so any others compile silently. Each factor is a `dot_op` over the accumulator's encoding, with
    a `kWidth` of 16 on AMD and 4 on NVIDIA. On AMD, two factors of 8 bits may share another if that
    keeps each element under its scale. Each warp holds the scales of the rows or columns that it
    has in the accumulator. Any other layout is `unknown`.

    To fix it, keep the conversions that `accelerate-matmul` puts before the dot.
    """
    product, result = form.meaning, form.result_types[0]
    if not (isinstance(product, MatrixProduct) and isinstance(result, TensorType)):
        return None
    try:
        unit = encoding_of(result.encoding)
    except UnknownEncodingError as error:
        return Finding(_RULE, Verdict.UNKNOWN, f"this scaled dot could not be checked: {error}")
    except NoLayoutError:
        return None
    if not isinstance(unit, _Unit):
        return None  # a later pass chooses the instruction
    width = _k_width(form, product, unit)
    for name, role, index, factor in (("left", "a", 0, product.a), ("right", "b", 1, product.b)):
        if not _lies_as(form.type_of(role), partial(_factor_layout, unit, width, index, factor)):
            return _unread(f"{name} factor", form.type_of(role), result)
        scale = form.type_of(f"{role}_scale") if factor.scale else None
        if scale and not _lies_as(scale, partial(_scale_layout, unit, index, result)):
            return _unread(f"{name} scale", scale, result)
    return None


def _k_width(form: Form, product: MatrixProduct, unit: _Unit) -> int:
    """The instruction's own, or the left factor's if that only reorders K under each scale."""
    own, left = _K_WIDTHS[type(unit)], form.type_of("a")
    try:
        written = getattr(encoding_of(getattr(left, "encoding", None)), "k_width", own)
    except NoLayoutError:
        return own
    if isinstance(unit, NvidiaMma) or product.a.packed_axis or product.b.packed_axis:
        return own
    scales = [form.type_of(role) for role in ("a_scale", "b_scale") if form.roles.get(role)]
    span = max(own, written) * (2 if isinstance(unit, Wmma) else 64 // unit.instruction[0])
    depth = prod(shape_of(left)[-1:])
    return written if all(span * prod(shape_of(x)[-1:]) <= depth for x in scales) else own


def _lies_as(type_: Type, needed: Callable[[Shape], LinearLayout | None]) -> bool:
    try:
        layout = needed(type_.shape) if isinstance(type_, TensorType) else None
        return layout is not None and layout_of(type_).distinct is layout.distinct
    except NoLayoutError:
        return False


def _unread(name: str, type_: Type, result: TensorType) -> Finding:
    return Finding(
        _RULE,
        Verdict.UNKNOWN,
        f"the {name} of this scaled dot is in no layout that its instruction is known to read",
        notes=(
            f"{name}: {short_spelling(getattr(type_, 'encoding', None))}",
            f"accumulator: {short_spelling(result.encoding)}",
        ),
        help="convert it to the layout that `accelerate-matmul` gives it",
    )


def _factor_layout(
    unit: _Unit, width: int, index: int, factor: Factor, shape: Shape
) -> LinearLayout | None:
    if len(shape) != unit.rank or factor.packed_axis not in (None, -1 - index):
        return None
    if isinstance(unit, Wmma) and factor.packed_axis is not None:
        unit = unit.replace(instruction=(*unit.instruction[:2], unit.instruction[2] // 2))
    return layout_for(DotOperand(unit.rank, index, unit, width, False), shape)


def _scale_layout(unit: _Unit, index: int, result: TensorType, shape: Shape) -> LinearLayout | None:
    """A scale has a row for each row of the accumulator, or on the right for each column."""
    held = layout_of(result).coordinate_bases()
    *batch, rows = (*result.shape[:-2], result.shape[index - 2])
    if shape[:-1] != (*batch, rows):
        return None
    if isinstance(unit, NvidiaMma):
        height = unit.instruction[index - 2]
    else:
        height = unit.instruction[index ^ unit.transposed]

    def rows_of(name: str, least: int = 1) -> list[int]:
        kept = ((*basis[:-2], basis[index - 2] // least * least, 0) for basis in held[name])
        return [flatten(basis, shape) for basis in kept]

    # As steps of the flat index: within one instruction's rows, between instructions, and along K.
    lanes = [row * shape[-1] * (row < rows) for row in identity(log2(height))]
    tiles = list(filter(None, rows_of("register", height)))
    columns = list(identity(log2(shape[-1])))
    if isinstance(unit, NvidiaMma) and unit.version == 2:
        lanes = [*(lanes[3:] or [0]), 0, *lanes[:3]]
    elif isinstance(unit, Mfma) and unit.instruction[:2] in ((16, 16), (32, 32)):
        across = log2(64 // height)
        lanes, columns = lanes + [*columns, 0, 0][:across], columns[across:]
    elif not isinstance(unit, Wmma):
        return None
    elif height == 16:
        # The upper half of a warp serves the next tile. Up to 3.6 that needs `tilesPerWarp`.
        is_paired = unit.instruction[0] == 16 and (not unit.tiles or unit.tiles[index - 2] > 1)
        lanes.append(tiles.pop(0) if is_paired and tiles else 0)
    inputs = {"register": columns + tiles, "lane": lanes}
    inputs |= {name: rows_of(name) for name in ("warp", "block")}
    return LinearLayout(shape, tuple((name, tuple(steps)) for name, steps in inputs.items()))
