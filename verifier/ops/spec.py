"""One entry of the op table.

    op("tt.load", "ptr:P mask?:bool(P) other?:val(P) -> val(P)", "$ptr $mask? $other? : P", ...)

The second string is the signature (`verifier.ops.signature`), the third the custom form
(`verifier.grammar.patterns`). An op with several custom forms lists each.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntFlag
from functools import cached_property
from typing import Any

from verifier.ir.types import Type
from verifier.ops.meanings import Meaning
from verifier.ops.signature import Signature


class Effect(IntFlag):
    """`LOCAL` is shared memory, tensor memory and their barriers."""

    PURE = 0
    READS_GLOBAL = 1
    WRITES_GLOBAL = 2
    READS_LOCAL = 4
    WRITES_LOCAL = 8
    GLOBAL = READS_GLOBAL | WRITES_GLOBAL
    LOCAL = READS_LOCAL | WRITES_LOCAL
    ANY = GLOBAL | LOCAL


@dataclass(frozen=True, eq=False)
class OpSpec:
    """
    alike:    roles ("result" is one; "*" is all) whose tensors have one shape and one encoding
    meaning:  None for an op that equals only itself
    detail:   what the meaning needs: a scalar op, an index map, or a function that picks one
    enums:    attributes that generic text gives as integers, with their keywords by number
    renamed:  attributes that generic text names otherwise than custom text, with the custom name
    defaults: attribute values that custom text leaves out; they are dropped from generic text too
    segments: from the operand types to each role's count, where generic text does not give them
    placed:   the op's result may depend on its encodings, so re-encoding it is a change
    may_be_pure: the op has no effect where its `pure` attribute says so
    isolated: the index of the first region that cannot see outer values
    """

    name: str
    typing: str = ""
    printed: tuple[str, ...] = ()
    effect: Effect = Effect.PURE
    alike: str = ""
    meaning: Meaning | None = None
    detail: Any = None
    enums: Mapping[str, Mapping[int, str]] = field(default_factory=dict)
    renamed: Mapping[str, str] = field(default_factory=dict)
    defaults: Mapping[str, Any] = field(default_factory=dict)
    segments: Callable[[Sequence[Type]], Sequence[int]] | None = None
    placed: bool = False
    may_be_pure: bool = False
    isolated: int | None = None
    known: bool = True

    @cached_property
    def signature(self) -> Signature | None:
        return Signature.parse(self.typing) if self.typing else None

    def effect_given(self, attributes: Mapping[str, Any]) -> Effect:
        return Effect.PURE if self.may_be_pure and attributes.get("pure") is True else self.effect

    @cached_property
    def has_regions(self) -> bool:
        return any("{}" in pattern for pattern in self.printed)


SPECS: dict[str, OpSpec] = {}
UNKNOWN = OpSpec("", effect=Effect.ANY, placed=True, known=False)


def op(names: str, typing: str = "", *printed: str, **facts: Any) -> None:
    """`names` may be several, of one dialect: "arith.addi subi muli"."""
    first, *others = names.split()
    dialect = first.partition(".")[0]
    for name in (first, *(f"{dialect}.{other}" for other in others)):
        SPECS[name] = OpSpec(name, typing, printed, **facts)


def keywords(words: str, first: int = 0) -> dict[int, str]:
    return dict(enumerate(words.split(), first))


def by_attribute(key: str, choices: Mapping[Any, Any]) -> Callable[[Mapping[str, Any]], Any]:
    return lambda attributes: choices.get(attributes.get(key))


def canonical_name(name: str) -> str:
    """Triton's AMD dialect was `amdgpu` until 3.6; MLIR has an unrelated one of that name."""
    renamed = name.replace("amdgpu.", "amdg.", 1)
    if renamed in SPECS:
        return renamed
    return {"module": "builtin.module", "return": "func.return", "call": "func.call"}.get(
        name, name
    )


def spec_of(name: str) -> OpSpec:
    return SPECS.get(name, UNKNOWN)
