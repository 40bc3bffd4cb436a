"""Views of shared memory, which change how a buffer is indexed and move nothing."""

from __future__ import annotations

from verifier.core.findings import Finding
from verifier.ir.module import Form
from verifier.rules.registry import Context, form_rule


@form_rule("buffer-view-moves-element", lambda spec: spec.buffer_view)
def buffer_view(form: Form, context: Context) -> Finding | None:
    """A view of shared memory finds each element at the address that its source has it at.

    A view emits no copy, and its users compute addresses from its type alone:

    - `memdesc_trans` and `memdesc_reshape` keep the base, so the result's encoding must give the
      renumbered element the same CTA and offset, padding included;
    - `memdesc_index` moves the base by whole buffers, so the source must hold them one after
      another, each arranged as the result says;
    - `memdesc_subslice` keeps the layout of the whole allocation and XORs its offsets into the
      index, so they must be in range and multiples of the result's sizes.

    To fix it, give the result the encoding that Triton infers, or copy the tile through registers.

    A view whose types do not say where it lies in its source is `unknown`. `value-changed` answers
    for run-time indices, `memdesc_reinterpret` and views of tensor memory: it proves no pass that
    re-encodes one side of such a view.
    """
    from verifier.rules.views.buffer_addresses import check_view

    return check_view(form, context)
