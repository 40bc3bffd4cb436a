"""The op table: all that is known of an op stands in its one entry here."""

from verifier.ops import amdg, arith, buffers, control, tt, ttg, ttng
from verifier.ops.spec import spec_of

__all__ = ["amdg", "arith", "buffers", "control", "spec_of", "tt", "ttg", "ttng"]
