"""Shortens the struct types that each read or write of a field repeats.

They are nine tenths of a large lowered snapshot. `(f32, f32, f32)` becomes `(3 x f32)`.
"""

from __future__ import annotations

import re

from verifier.core.caches import remembered

_TYPE_OF_A_FIELD_OP = re.compile(r"\] : !llvm\.struct<\(([\w<>, ]{100,}+)\)>")


def with_short_structs(text: str) -> str:
    return _TYPE_OF_A_FIELD_OP.sub(lambda found: _shortened(found[1]) or found[0], text)


@remembered(64)
def _shortened(fields: str) -> str | None:
    types = fields.split(", ")
    return f"] : !llvm.struct<({len(types)} x {types[0]})>" if len(set(types)) == 1 else None
