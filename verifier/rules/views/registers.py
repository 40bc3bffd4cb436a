"""The ops that Triton lowers to a renaming of registers."""

from __future__ import annotations

from verifier.core.findings import Finding
from verifier.encodings import obligations
from verifier.encodings.gf2 import Matrix
from verifier.encodings.layout import LinearLayout
from verifier.ir.module import Form
from verifier.ops.meanings import Reindex
from verifier.rules.registry import Context, form_rule
from verifier.rules.views.checks import check_view


@form_rule("reshape-moves-element", "tt.reshape")
def reshape(form: Form, context: Context) -> Finding | None:
    """A reshape leaves every element in the thread and the register that it is in.

    `tt.reshape` emits no code: each register of the result is the same register of the source. So
    both layouts must give every location the same row-major index. Layouts that differ only in the
    order of their registers are refuted too, since the compiled code would compute wrong values.

    With `allow_reorder` the elements may be renumbered, but none may be doubled or lost: a thread
    has equally many registers on both sides, and two locations share a source element exactly when
    they share a result element. Triton 3.8 and 3.9 check only which bits are redundant, and not
    what they duplicate, which is too weak for `generic_linear`.

    To fix it, put a `ttg.convert_layout` before the op, or give the result the encoding that
    `layoutcheck layout TYPE --reshape SHAPE` infers.

    Z3 discharges each distinct reshape. Duplicate registers are left out of this and every other
    view rule, because releases disagree on them.
    """
    reorders = form.attributes.get("allow_reorder")
    state = obligations.any_order if reorders else obligations.same_order
    return check_view("reshape-moves-element", form, context, state, always_solve=True)


@form_rule("trans-moves-element", "tt.trans")
def trans(form: Form, context: Context) -> Finding | None:
    """A transpose leaves every element in the thread and the register that it is in.

    `tt.trans` emits no code, so the result's bases must be the source's, with their components
    permuted by `order`. To fix it, give the result that layout and convert it afterwards.
    """
    return check_view(
        "trans-moves-element",
        form,
        context,
        lambda source, result: obligations.transposition(source, result, _reads(form, result)),
    )


@form_rule("split-moves-element", "tt.split")
def split(form: Form, context: Context) -> Finding | None:
    """Each thread holds both elements of every pair that it splits, in the order of its results.

    One register basis of the source, and no other basis, must run along the last dimension. Without
    it the source's layout is the results'. Triton 3.8 and 3.9 overlook a warp basis of a
    `generic_linear` that touches the last dimension, and then exchange the two results.

    To fix it, convert the source to an encoding with `sizePerThread` 2 in its last dimension.
    """
    return check_view("split-moves-element", form, context, obligations.split)


@form_rule("join-moves-element", "tt.join")
def join(form: Form, context: Context) -> Finding | None:
    """A join pairs two elements that one thread holds, and the pair stays in that thread.

    The condition is that of `split-moves-element`, with source and result exchanged. To fix it,
    give the result the operands' layout with one more register basis, along the new dimension.
    """
    return check_view("join-moves-element", form, context, obligations.join)


@form_rule("cat-moves-element", "tt.cat")
def cat(form: Form, context: Context) -> Finding | None:
    """A cat gives each element of its operands to the result exactly once.

    A thread's result registers are those of the first operand and then those of the second. The
    order of the elements is free, but two locations must share a source element exactly when they
    share a result element. No release of Triton checks more than the number of registers.

    To fix it, give the result twice the registers, and copies in the same lanes, warps and CTAs.
    """
    return check_view("cat-moves-element", form, context, obligations.concatenation)


@form_rule("expand-dims-moves-element", "tt.expand_dims")
def expand_dims(form: Form, context: Context) -> Finding | None:
    """Adding a dimension of size 1 leaves every element where it is.

    Triton wants more than equal layouts here: the source's encoding must be written as
    `slice<{dim = axis, parent = P}>`, where `P` is the result's. Any other spelling is refuted,
    since every release rejects it. To fix it, convert the source to that slice.
    """
    return check_view("expand-dims-moves-element", form, context, obligations.same_order)


@form_rule("broadcast-moves-element", "tt.broadcast")
def broadcast(form: Form, context: Context) -> Finding | None:
    """Each thread already holds the source elements that it repeats.

    `tt.broadcast` copies registers within a thread, choosing them alike in all threads. Apart from
    the broadcast dimensions, both sides must have the same lane, warp and block bases, and the
    source must have every register that the result needs.

    To fix it, convert the source to the result's encoding. Releases up to 3.8 accept only that one
    spelling; this rule, like 3.9, accepts any other that keeps the order of the registers.
    """
    return check_view(
        "broadcast-moves-element",
        form,
        context,
        lambda source, result: obligations.broadcast(source, result, _reads(form, result)),
    )


@form_rule("reduce-moves-element", "tt.reduce")
def reduce(form: Form, context: Context) -> Finding | None:
    """The result of a reduction lies in the threads that held the elements it was made from.

    The result's encoding must be written as `slice<{dim = axis, parent = P}>`, where `P` is the
    source's; every release rejects any other spelling. A source of rank 1 gives a scalar, which has
    no layout. To fix it, give the result that slice and convert it afterwards.
    """
    return check_view(
        "reduce-moves-element",
        form,
        context,
        lambda source, result: obligations.reduction(source, result, form.attributes["axis"]),
    )


@form_rule("fp4-moves-element", "ttg.fp4_to_fp")
def fp4_to_fp(form: Form, context: Context) -> Finding | None:
    """The two values of each packed byte land in neighbouring registers of the byte's thread.

    The result's layout must be the source's, doubled along `axis`, with the step along `axis` as
    its first register basis. Every release of Triton accepts some `blocked` and `dot_op` pairs that
    break this, and compiles them to wrong code.

    To fix it, make `axis` the first entry of `order`, and double `sizePerThread` along it.
    """
    return check_view(
        "fp4-moves-element",
        form,
        context,
        lambda source, result: obligations.unpacking(source, result, form.attributes["axis"]),
    )


def _reads(form: Form, result: LinearLayout) -> Matrix:
    """The op table's index map, as the matrix from a result's index to the source's."""
    columns = [0] * result.element_bits
    assert isinstance(form.meaning, Reindex)
    assert form.meaning.maps
    for source_bit, result_bit in enumerate(form.meaning.maps[0]):
        columns[result_bit] |= 1 << source_bit
    return tuple(columns)
