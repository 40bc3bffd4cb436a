"""A counterexample to the reshape theorem, as a module."""

from __future__ import annotations

from verifier.encodings import full_spelling
from verifier.ir.attributes import Attribute
from verifier.ir.types import Shape

LANE_BITS = 5


def reshape_module(
    shape: Shape,
    source: Attribute,
    new_shape: Shape,
    result: Attribute,
    warps: int = 1,
    allow_reorder: bool = False,
) -> str:
    before, after = _tensor(shape, "#source"), _tensor(new_shape, "#result")
    sizes = {"num-ctas": 1, "num-warps": warps, "threads-per-warp": 1 << LANE_BITS}
    attributes = ", ".join(f'"ttg.{name}" = {size} : i32' for name, size in sizes.items())
    return f"""\
#source = {full_spelling(source)}
#result = {full_spelling(result)}
module attributes {{{attributes}}} {{
  tt.func @reshape(%x: {before}) -> {after} {{
    %y = tt.reshape %x{" allow_reorder" * allow_reorder} : {before} -> {after}
    tt.return %y : {after}
  }}
}}
"""


def _tensor(shape: Shape, encoding: str) -> str:
    return f"tensor<{''.join(f'{size}x' for size in shape)}f32, {encoding}>"
