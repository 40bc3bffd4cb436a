"""The checks of one access, for any copy engine. The caller adds the excerpts to a finding."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress

from verifier.core.caches import remembered
from verifier.core.findings import Finding, Verdict
from verifier.core.solver import Solver
from verifier.encodings import (
    Encoding,
    IllegalEncodingError,
    NoLayoutError,
    Shared,
    UnknownEncodingError,
    encoding_of,
    full_spelling,
    layout_of,
    short_spelling,
)
from verifier.encodings.gf2 import identity, log2
from verifier.encodings.lookup import checked_shape
from verifier.ir.attributes import Attribute, Named
from verifier.ir.module import Module
from verifier.ir.types import MemDescType
from verifier.targets import TARGETS, Target
from verifier.targets.copy_engines.access import DescriptorAccess
from verifier.targets.copy_engines.addresses import (
    GaveUpError,
    Sighting,
    displaced_index,
    placement_of,
    sightings_json,
    sightings_table,
)
from verifier.targets.copy_engines.engine import CopyEngine, cga_of, share

ENCODING_RULE, BUFFER_RULE = "descriptor-encoding", "descriptor-buffer"
_ALIGN = "give the buffer the descriptor's encoding and split between CTAs, and whole rows"


def engine_for(access: DescriptorAccess, module: Module) -> CopyEngine | None:
    """The engine of the module's target. If it names none, the op or the encoding decides."""
    targets = [target for target in TARGETS if target.copy_engine]
    if not any(target.chip_of(module) for target in targets):
        return _engine_of_op(access) or _engine_of_encoding(access)
    return _engine_among(t for t in targets if t.prefix and t.chip_of(module).startswith(t.prefix))


def _engine_of_encoding(access: DescriptorAccess) -> CopyEngine | None:
    engines = [target.copy_engine() for target in TARGETS if target.copy_engine]
    by_encoding = {engine.own_encoding: engine for engine in reversed(engines)}
    encoding = access.descriptor.encoding
    name = encoding.name if isinstance(encoding, Named) else None
    return by_encoding.get(name) or by_encoding.get(None)


def _engine_among(targets: Iterable[Target]) -> CopyEngine | None:
    return next((target.copy_engine() for target in targets if target.copy_engine), None)


def _engine_of_op(access: DescriptorAccess) -> CopyEngine | None:
    return _engine_among(target for target in TARGETS if access.op.startswith(target.dialects))


def deciding_encoding(access: DescriptorAccess) -> Attribute | None:
    """The encoding from which the engine is set up: the descriptor's, or else the buffer's."""
    if access.descriptor.encoding is None and access.tile:
        engine = _engine_of_op(access)
        return access.tile.encoding if engine and engine.follows_buffer else None
    return access.descriptor.encoding


@remembered()
def check_encoding(
    access: DescriptorAccess, engine: CopyEngine, ctas: int | None
) -> Finding | None:
    """`access` has a deciding encoding, and a tile that fits."""
    written = deciding_encoding(access)
    notes: tuple[str, ...] = (f"descriptor: {short_spelling(written)}",)
    encoding = None
    try:
        checked_shape(access.descriptor.shape)
        checked_shape(access.shape)
        encoding = encoding_of(written)
        reason = next(engine.faults(access, encoding), None) or _cta_fault(access, encoding, ctas)
    except UnknownEncodingError as error:
        message = f"the descriptor of this {access.kind} could not be checked: {error}"
        return Finding(ENCODING_RULE, Verdict.UNKNOWN, message, notes=notes)
    except NoLayoutError as error:
        reason = str(error)
    if not reason:
        return None
    if access.tile:
        notes = (f"needed for a {access.kind} of {access.tile.erased}", *notes)
    return Finding(
        ENCODING_RULE,
        Verdict.REFUTED,
        f"{engine.name} cannot use this descriptor: {reason}",
        notes=notes,
        help=_offer(access, engine, encoding, ctas),
        counterexample={"descriptor": str(access.descriptor), "tile": list(access.shape)},
    )


def _cta_fault(access: DescriptorAccess, encoding: Encoding, ctas: int | None) -> str | None:
    """An encoding for one CTA gives each CTA the whole block, but no buffer can be made from it."""
    if ctas in (None, encoding.ctas):
        return None
    if encoding.ctas == 1 and access.tile is None:
        return None
    if encoding.ctas == 1 and isinstance(access.tile, MemDescType):
        with suppress(NoLayoutError):
            if encoding_of(access.tile.encoding).ctas == ctas:
                return None
    return f"the encoding is for {encoding.ctas} CTA(s), and the module has {ctas}"


def fallback_for(
    access: DescriptorAccess, engine: CopyEngine, encoding: Encoding | None, ctas: int | None
) -> Attribute:
    """It keeps the split of `encoding` if it can, and otherwise splits the last dimension."""
    rank = len(access.descriptor.shape)
    if isinstance(encoding, Shared) and ctas in (None, encoding.ctas):
        return engine.fallback(access, cga_of(encoding, rank))
    steps = identity(log2(ctas or 1))
    return engine.fallback(access, tuple((*(0,) * (rank - 1), step) for step in steps))


def _offer(
    access: DescriptorAccess, engine: CopyEngine, encoding: Encoding | None, ctas: int | None
) -> str | None:
    """Advice on a legal encoding; None if there is none, as for a block of six dimensions."""
    try:
        checked_shape(access.descriptor.shape + access.shape[:1])
        fallback = fallback_for(access, engine, encoding, ctas)
        if any(engine.faults(access, encoding_of(fallback))):
            return None
    except NoLayoutError:
        return None
    return f"give the descriptor the fallback for this tile, {full_spelling(fallback)}"


@remembered()
def check_buffer(access: DescriptorAccess, engine: CopyEngine, solver: Solver) -> Finding | None:
    """`access` is an explicit copy that passes `check_encoding`."""
    buffer, written = access.tile, deciding_encoding(access)
    assert isinstance(buffer, MemDescType)
    notes = f"descriptor: {short_spelling(written)}", f"buffer: {short_spelling(buffer.encoding)}"
    try:
        outcome = _compare(access, engine, buffer, solver)
    except IllegalEncodingError as error:
        outcome = str(error)
    except (NoLayoutError, GaveUpError) as error:
        message = f"the buffer of this {access.kind} could not be checked: {error}"
        return Finding(BUFFER_RULE, Verdict.UNKNOWN, message, notes=notes)
    if isinstance(outcome, tuple):
        return _displaced(engine, *outcome, notes)
    if outcome is None:
        return None
    return Finding(
        BUFFER_RULE,
        Verdict.REFUTED,
        f"{engine.name} cannot use this buffer: {outcome}",
        notes=notes,
        help=_ALIGN,
        counterexample={"descriptor": str(access.descriptor), "buffer": str(buffer)},
    )


def _compare(
    access: DescriptorAccess, engine: CopyEngine, buffer: MemDescType, solver: Solver
) -> tuple[Sighting, Sighting] | str | None:
    """An element as the engine and the threads have it, or else another fault, if there is one."""
    encoding, held = encoding_of(deciding_encoding(access)), encoding_of(buffer.encoding)
    assert isinstance(encoding, Shared)
    if not isinstance(held, engine.buffers):
        return f"it is in {held.name}"
    mismatch = engine.mismatch(encoding, held)
    try:
        read = placement_of(buffer)
    except UnknownEncodingError:
        if mismatch:
            return mismatch
        raise
    moved = _split_fault(access, encoding, held) or engine.arrangement(access, encoding, held, read)
    if isinstance(moved, str):
        return moved
    index = displaced_index(BUFFER_RULE, moved, read, solver)
    if index is None:
        return mismatch
    verbs = ("writes", "read") if access.kind in ("load", "gather") else ("reads", "write")
    return (
        Sighting.of(f"{engine.name} {verbs[0]}", moved, index, access.bits),
        Sighting.of(f"threads {verbs[1]}", read, index, access.bits),
    )


def _split_fault(access: DescriptorAccess, encoding: Shared, buffer: Shared) -> str | None:
    if encoding.ctas not in (1, buffer.ctas):
        return f"it is for {buffer.ctas} CTA(s), and the descriptor is for {encoding.ctas}"
    if buffer.ctas > 1 and access.rows is not None and access.rows.encoding is not None:
        count, own = access.shape[0], share(access.shape, buffer)[0]
        firsts = tuple(basis[0] * own % count for basis in cga_of(buffer, 2))
        if layout_of(access.rows).bases["block"] != firsts:
            return "each CTA must hold the numbers of the rows that it has in the buffer"
    return None


def _displaced(
    engine: CopyEngine, copied: Sighting, threads: Sighting, notes: tuple[str, ...]
) -> Finding:
    story = (
        f"{copied.side} element {list(copied.element)} at {copied}; {threads.side} it at {threads}."
    )
    return Finding(
        BUFFER_RULE,
        Verdict.REFUTED,
        f"{engine.name} and the threads disagree on where an element of this buffer lies",
        tables=(sightings_table(copied, threads),),
        notes=(story, *notes),
        help=_ALIGN,
        counterexample=sightings_json(copied, threads),
    )
