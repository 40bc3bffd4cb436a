"""What the clone of an op needs of its inputs, if its result is to have another encoding."""

from __future__ import annotations

from typing import NamedTuple

from verifier.core.caches import remembered
from verifier.encodings import NoLayoutError, Shared, encoding_of, layout_of
from verifier.encodings.distributed import Blocked
from verifier.ir.attributes import Attribute
from verifier.ir.module import Form, Op
from verifier.ir.types import TensorType
from verifier.ops.attributes import is_volatile
from verifier.ops.dialects import ARITHMETIC
from verifier.ops.families.view import CONVERT_LAYOUT
from verifier.ops.meanings.asynchronous import Await, work_of
from verifier.ops.meanings.control_flow import For, If
from verifier.ops.meanings.on_memory import Pointers, Read
from verifier.ops.meanings.on_tensors import (
    Constant,
    Gather,
    Histogram,
    MatrixProduct,
    Poison,
    Range,
    Reduce,
    Scan,
    may_reorder,
    scalar_of,
)
from verifier.ops.scalars import SCALARS
from verifier.ops.spec import Effect
from verifier.tools.explain.costs import cost_of


class Needs(NamedTuple):
    """The encoding that a clone needs of each input, or None for an input that may have any.

    The inputs of a loop's argument or an if's result are the two values that flow into it. With a
    `refusal` there can be no clone; with a `doubt`, it is not known whether there can.
    """

    inputs: tuple[Attribute | None, ...] = ()
    refusal: str | None = None
    doubt: str | None = None


_NOT_MODELLED = Needs(doubt="what a clone of this op needs is not modelled")
_ROUNDING = (SCALARS["addf"], SCALARS["mulf"])


@remembered()
def needs_of(form: Form, result: TensorType) -> Needs:
    """What a clone of the op needs, if the clone is to give the type `result`."""
    if not form.spec.known:
        return _NOT_MODELLED
    if form.spec.view and (fault := form.spec.view(form).shape_fault()):
        return Needs(doubt=f"the types do not fit {form.name}: {fault}")
    try:
        layout_of(result)
        return Needs(refusal=why) if (why := _refusal(form, result)) else _needs(form, result)
    except NoLayoutError as error:
        return Needs(doubt=str(error))


def _refusal(form: Form, result: TensorType) -> str | None:
    layout = layout_of(result)
    match work_of(form):
        case MatrixProduct() | Await(gives_operands=True):
            return "a dot fixes its own encoding"
        case _ if form.attributes.get("efficient_layout"):
            return "it is marked efficient_layout, so its encoding was chosen on purpose"
        case Scan() if not isinstance(encoding_of(result.encoding), Blocked):
            return "a scan takes only blocked encodings"
    if _is_pointer_load(form):
        is_large = result.size >= layout.count("lane") * layout.count("warp")
        return "it loads at least one element for each thread" if is_large else None
    if form.effect is Effect.PURE or _takes_any_encoding(form):
        return None
    return "it accesses memory or has a side effect"


def _is_pointer_load(form: Form) -> bool:
    """Whether the op loads through plain pointers, and not as AMD's buffer ops do."""
    place = form.meaning.place if isinstance(form.meaning, Read) else None
    return isinstance(place, Pointers) and place.offsets is None


def _takes_any_encoding(form: Form) -> bool:
    """Whether the op makes its result from no tensor, and can do so in any encoding."""
    if isinstance(form.meaning, Read):
        return form.spec.memory is Shared
    return isinstance(form.meaning, Constant | Poison | Range) or "scalar" in form.roles


def _needs(form: Form, result: TensorType) -> Needs:
    operands, wanted = form.operand_types, result.encoding
    if _takes_any_encoding(form):
        return Needs()
    match form.meaning, operands:
        case _, [TensorType() as first, *_] if view := form.spec.view:
            source = view(form).source_encoding(first, result)
            return Needs((source,) * len(operands)) if source else Needs(refusal=view.refusal)
        case For() | If(), _:
            return Needs((wanted, wanted))
        case Histogram(), [TensorType() as keys, TensorType() as mask]:
            # Triton 3.9 records nothing here, so another path can re-encode one of the two alone.
            return Needs((keys.encoding, mask.encoding))
        case Histogram(), _:
            return Needs()
        case Gather(), _:
            return Needs((None, wanted))
    if form.spec is CONVERT_LAYOUT:
        is_for_mma = encoding_of(wanted).name == "#ttg.nvidia_mma"
        return Needs((wanted,) if is_for_mma or cost_of(form)[0].stays_in_thread else ())
    is_alike = form.spec.alike == "*" or scalar_of(form) or _is_pointer_load(form)
    if is_alike or form.name.startswith(ARITHMETIC):
        return Needs((wanted,) * len(operands))
    return _NOT_MODELLED


def duplication_hazard(op: Op) -> str | None:
    """Why the op may be re-encoded, but not run beside its original."""
    form = op.form
    if is_volatile(form):
        return "a volatile load would run twice"
    if may_reorder(form):
        return "two copies of an op that may reorder could give two orders"
    if isinstance(form.meaning, Reduce) and isinstance(source := form.operand_types[0], TensorType):
        rounds = any(scalar_of(inner.form) in _ROUNDING for inner in op.walk())
        if rounds and source.shape[form.meaning.axis] > 2:
            return "two copies of a float reduction could round differently"
    return None
