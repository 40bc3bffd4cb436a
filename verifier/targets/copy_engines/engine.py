"""What each copy engine says about descriptors. `rules/descriptors` has the common steps."""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar

from verifier.encodings import Encoding, Shared
from verifier.encodings.shared import Padded, Partitioned, SharedLinear
from verifier.encodings.tile import Bases, extent, share_of_cta
from verifier.ir.attributes import Attribute
from verifier.ir.types import Shape
from verifier.targets.copy_engines.access import DescriptorAccess
from verifier.targets.copy_engines.addresses import Placement


class CopyEngine:
    """The hardware that copies a descriptor's block between global and shared memory."""

    name: ClassVar[str]
    buffers: ClassVar[type[Shared]] = Shared
    # The encoding by which a descriptor is known as this engine's, in a module that names no
    # target. An engine without one gets the descriptors that no other engine claims.
    own_encoding: ClassVar[str | None] = None
    # Whether an explicit copy whose descriptor has no encoding is set up from its buffer's.
    follows_buffer: ClassVar[bool] = False
    # What the address of a buffer must be a multiple of, in bytes.
    alignment: ClassVar[int] = 1

    def faults(self, access: DescriptorAccess, encoding: Encoding) -> Iterator[str]:
        """Why the engine cannot use `encoding` for `access`. Only the first reason is asked for."""
        raise NotImplementedError

    def fallback(self, access: DescriptorAccess, cga: Bases) -> Attribute:
        """What the back end's pass gives the descriptor when nothing asks for another encoding."""
        raise NotImplementedError

    def arrangement(
        self, access: DescriptorAccess, encoding: Shared, buffer: Shared, read: Placement
    ) -> Placement | str:
        """Where the engine has the tile's elements, or why it does not move that tile at all.

        `encoding` is the descriptor's, and has no fault. `read` is where the threads have them.
        """
        raise NotImplementedError

    def mismatch(self, encoding: Shared, buffer: Shared) -> str | None:
        """What Triton's verifier has against this pair, apart from addresses."""
        raise NotImplementedError


def cga_of(encoding: Encoding, rank: int) -> Bases:
    """How CTAs split a tile of `rank`. Leading dimensions are dropped or added to fit."""
    bases = encoding.cga
    if isinstance(encoding, Partitioned):
        return cga_of(encoding.inner, rank)
    if isinstance(encoding, Padded | SharedLinear):  # these count elements, not shares
        share = extent(encoding.offsets, encoding.rank)
        bases = tuple(tuple(n // size for n, size in zip(b, share, strict=True)) for b in bases)
    return tuple(((0,) * rank + basis)[-rank:] for basis in bases)


def share(shape: Shape, encoding: Encoding) -> Shape:
    """The part of a tile that one CTA holds."""
    return share_of_cta(shape, cga_of(encoding, len(shape)))
