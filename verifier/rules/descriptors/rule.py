"""The rules for tensor descriptors. Their work is imported only when a module has one."""

from __future__ import annotations

from collections.abc import Iterator

from verifier.core.caches import remembered
from verifier.core.findings import Finding
from verifier.ir.module import Form, Module
from verifier.ir.types import DescriptorType
from verifier.rules.registry import Context, module_rule
from verifier.targets import Role


@remembered(50_000)
def _has_descriptor(form: Form) -> bool:
    return any(isinstance(t, DescriptorType) for t in form.operand_types + form.result_types)


@remembered(1)
def _has_descriptors(module: Module) -> bool:
    return any(map(_has_descriptor, module.forms))


@module_rule("descriptor-tile")
def tile(module: Module, context: Context) -> Iterator[Finding]:
    """An access moves the tile that its descriptor describes.

    The tensor or the buffer of a load, a store or a reduction has as many elements as the
    descriptor's block, of the same type. A gather or a scatter has a block of one row and a tile of
    one such row for each row number: at least 8 rows of 32 bytes, in elements of at most 32 bits.
    AMD's explicit gather and scatter need only the same row length. An explicit AMD copy that
    differs from its block and yet stays inside its buffer is `unknown`.

    The engine moves a whole block whatever the op says, so a smaller buffer is overrun. The usual
    cause is a pass that splits a tile and leaves its descriptor as it was. To fix it, change the
    descriptor's block with the tile; if the host builds the descriptor, leave the tile whole.
    """
    if _has_descriptors(module):
        from verifier.rules.descriptors.modules import tile_findings

        yield from tile_findings(module, context)


@module_rule("descriptor-encoding")
def encoding(module: Module, context: Context) -> Iterator[Finding]:
    """The copy engine can arrange each accessed tile as its descriptor's encoding says.

    NVIDIA's TMA needs an untransposed `nvmma_shared`. A swizzle needs 8 rows that are at least as
    long as the swizzle in each CTA, and the element's own `elementBitWidth`. AMD's TDM needs rows
    in order, with at most one pad, of 4 to 512 bytes, after an interval of 8 to 1024 bytes. A store
    pads once in each row, by any amount. `docs/reference/descriptors.md` has the whole list.

    Triton's verifier checks almost none of this. Most faults stop the lowering; a wrong
    `elementBitWidth` and a load's pad of over 512 bytes compile silently.

    To fix it, take the fallback that the finding offers. Any legal encoding is proved, whether or
    not Triton's pass would have chosen it. The encoding of a descriptor that the module neither
    creates nor accesses has no effect.
    """
    if _has_descriptors(module):
        from verifier.rules.descriptors.modules import encoding_findings

        yield from encoding_findings(module, context)


@module_rule("descriptor-buffer")
def buffer(module: Module, context: Context) -> Iterator[Finding]:
    """The copy engine and the threads have every element of a buffer at the same address.

    In an explicit TMA or TDM copy, the engine arranges the tile by the descriptor's encoding, and
    the threads use the buffer's. Both are stated as functions from an element to a CTA and a byte
    offset, padding included. Z3 proves them equal, or gives an element on which they differ. On
    NVIDIA, descriptor and buffer must also give the same box.

    Triton compares only the swizzle or the padding. So another split between CTAs, a column-major
    or row-permuted buffer, and a slice of a wider buffer all compile silently, to wrong data.

    To fix it, give the buffer the descriptor's encoding. TMA also needs the buffer to start at a
    multiple of 128 bytes, so a smaller slot or slice that may start elsewhere is `unknown`.
    """
    if _has_descriptors(module):
        from verifier.rules.descriptors.modules import buffer_findings

        yield from buffer_findings(module, context)


@module_rule("descriptor-unassigned", established_by=Role.ASSIGNS_DESCRIPTORS)
def unassigned(module: Module, context: Context) -> Iterator[Finding]:
    """Once descriptors get their encodings, every descriptor that is accessed has one.

    Lowering needs it to make the buffer. A descriptor without one is normal before
    `optimize-descriptor-encoding`, in a module on its own, and throughout on AMD up to 3.7. It is a
    fault in that pass's output, in a rewrite that assigns only some, and in one that drops one.

    To fix it, make the pass reach the descriptor, through whichever op defines it.
    """
    if _has_descriptors(module):
        from verifier.rules.descriptors.modules import unassigned_findings

        yield from unassigned_findings(module, context)


@module_rule("tensormap-mismatch")
def tensormap(module: Module, context: Context) -> Iterator[Finding]:
    """A tensor map that a kernel builds has the swizzle, the element and the box of its type.

    After `tma-lowering`, TMA follows the operands of `ttng.tensormap_create`, while buffers and
    copies follow the type that `ttng.reinterpret_tensor_descriptor` gives the same pointer. Triton
    never compares the two, so a disagreement compiles silently, to wrong data.

    To fix it, build the map again whenever the type changes. A map that is read through another
    pointer value must fit every write in the module, or it is `unknown`. One that the host builds
    is taken to fit its type, and a pass that changes that type's encoding is left open.
    """
    if _has_descriptors(module):
        from verifier.rules.descriptors.tensormaps import retyped_maps, tensormap_findings

        if context.before:
            context.undecided += retyped_maps(context.before, module)
        for finding in tensormap_findings(module):
            if finding is None:
                context.proved["tensormap-mismatch"] += 1
            else:
                yield finding
