"""The definition of one op.

    op("tt.load", "ptr:P mask?:bool(P) other?:val(P) -> val(P)", "$ptr $mask? $other? : P", ...)

The second string is the signature (`verifier.ops.signature`), the third the custom form
(`verifier.grammar.patterns`). An op with several custom forms lists each. `meaning` says what the
op does (`verifier.ops.meanings`).
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntFlag
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, TypedDict, Unpack

from verifier.ir.module import Form
from verifier.ir.types import Shape, Type
from verifier.ops.signature import Signature

if TYPE_CHECKING:
    from verifier.encodings import Encoding
    from verifier.ops.conduct import Conduct
    from verifier.ops.register_view import RegisterView

RegisterPicking = Literal["slice", "tiles", "scales"]
DescriptorUse = Literal["creation", "load", "store", "reduction", "gather", "scatter"]


class Effect(IntFlag):
    """The memory that an op may read or write.

    `LOCAL` is shared memory, tensor memory and their barriers.
    """

    PURE = 0
    READS_GLOBAL = 1
    WRITES_GLOBAL = 2
    READS_LOCAL = 4
    WRITES_LOCAL = 8
    GLOBAL = READS_GLOBAL | WRITES_GLOBAL
    LOCAL = READS_LOCAL | WRITES_LOCAL
    ANY = GLOBAL | LOCAL


class Meaning:
    """What an op does. Each subclass is a primitive, which the machines implement."""

    regions: ClassVar[int | None] = 0  # how many the op must have; None for any number


class BufferViewRule(NamedTuple):
    """How an op views a buffer in shared memory.

    `fits` is its shape rule. It takes the source's shape, the result's, and `order` or `offsets`.
    """

    kind: Literal["trans", "reshape", "index", "subslice", "subview"]
    fits: Callable[[Shape, Shape, Shape], bool]


@dataclass(frozen=True, eq=False)
class OpSpec:
    """All that is known of an op, whatever its types and attributes.

    alike:    roles ("result" is one; "*" is all) whose tensors have one shape and one encoding
    meaning:  a primitive, or a function that reads one off a form and never raises; None for an
              op that equals only itself
    reads:    the attributes that the meaning accounts for in full; see `attributes.unread`
    conduct:  which threads access its buffers and what it orders, if the meaning does not tell
    through_registers: for an asynchronous copy, the op that does the same with a tensor
    enums:    attributes that generic text gives as integers, with their keywords by number
    renamed:  attributes that generic text names otherwise than custom text, with the custom name
    defaults: attribute values that custom text leaves out; they are dropped from generic text too
    segments: from the operand types to each role's count, where generic text does not give them
    placed:   the op's result may depend on its encodings, so re-encoding it is a change
    may_be_pure: the op has no effect where its `pure` attribute says so
    may_stop: the op may end the program, so nothing undefined may move above it
    isolated: the index of the first region that cannot see outer values
    ends_in:  for each region, the terminators that it takes; the last entry holds for any further
    view:     the shape rule, layout obligation and inference of an op that renames registers
    buffer_view: how the op views a buffer in shared memory
    picks_registers: the result's registers are picked from the operands' by their elements: as a
              slice, as tiles side by side, or as the scales of the last operand
    memory:   the kind of encoding that the op's buffer must have
    descriptor_use: what the op does with a tensor descriptor
    any_thread_count: Triton lowers the op whatever lanes, warps and CTAs its encodings have
    """

    name: str
    typing: str = ""
    printed: tuple[str, ...] = ()
    effect: Effect = Effect.PURE
    alike: str = ""
    meaning: Meaning | Callable[[Form], Meaning | None] | None = None
    reads: str = ""
    conduct: Conduct | Callable[[Form], Conduct | None] | None = None
    through_registers: str | None = None
    enums: Mapping[str, Mapping[int, str]] = field(default_factory=dict)
    renamed: Mapping[str, str] = field(default_factory=dict)
    defaults: Mapping[str, Any] = field(default_factory=dict)
    segments: Callable[[Sequence[Type]], Sequence[int]] | None = None
    placed: bool = False
    may_be_pure: bool = False
    may_stop: bool = False
    isolated: int | None = None
    ends_in: tuple[str, ...] = ()
    view: type[RegisterView] | None = None
    buffer_view: BufferViewRule | None = None
    picks_registers: RegisterPicking | None = None
    memory: type[Encoding] | None = None
    descriptor_use: DescriptorUse | None = None
    any_thread_count: bool = False
    known: bool = True

    @cached_property
    def signature(self) -> Signature | None:
        return Signature.parse(self.typing) if self.typing else None

    @property
    def regex(self) -> str:
        """The name, for a search in text that has not been parsed."""
        return re.escape(self.name)

    def meaning_of(self, form: Form) -> Meaning | None:
        return self.meaning(form) if callable(self.meaning) else self.meaning

    def types_all_of(self, form: Form) -> bool:
        """Whether the op is known, and has a signature if it has operands or results."""
        return self.known and bool(self.typing or not (form.operand_types or form.result_types))

    def effect_given(self, attributes: Mapping[str, Any]) -> Effect:
        return Effect.PURE if self.may_be_pure and attributes.get("pure") is True else self.effect

    @cached_property
    def has_regions(self) -> bool:
        return any("{}" in pattern for pattern in self.printed)


class OpKeywords(TypedDict, total=False):
    """The keywords of `op`, which are fields of `OpSpec`."""

    effect: Effect
    alike: str
    meaning: Meaning | Callable[[Form], Meaning | None]
    reads: str
    conduct: Conduct | Callable[[Form], Conduct | None]
    through_registers: str
    enums: Mapping[str, Mapping[int, str]]
    renamed: Mapping[str, str]
    defaults: Mapping[str, Any]
    segments: Callable[[Sequence[Type]], Sequence[int]]
    placed: bool
    may_be_pure: bool
    may_stop: bool
    isolated: int
    ends_in: tuple[str, ...]
    view: type[RegisterView]
    buffer_view: BufferViewRule
    picks_registers: RegisterPicking
    memory: type[Encoding]
    descriptor_use: DescriptorUse
    any_thread_count: bool


SPECS: dict[str, OpSpec] = {}
# Stored baselines hold digests of each op's name, effect, `placed`, attributes and printed types.
# An op that was unknown when they were written keeps these facts, and gets no custom form.
AS_IF_UNKNOWN: Mapping[str, Any] = {"effect": Effect.ANY, "placed": True}
UNKNOWN = OpSpec("", may_stop=True, known=False, **AS_IF_UNKNOWN)


def op(names: str, typing: str = "", *printed: str, **facts: Unpack[OpKeywords]) -> OpSpec:
    """Define ops of one dialect, such as "arith.addi subi muli", and return the first."""
    first, *others = names.split()
    dialect = first.partition(".")[0]
    for name in (first, *(f"{dialect}.{other}" for other in others)):
        if name in SPECS:
            raise ValueError(f"{name} is defined twice")
        SPECS[name] = OpSpec(name, typing, printed, **facts)
    return SPECS[first]


def keywords(words: str, first: int = 0) -> dict[int, str]:
    return dict(enumerate(words.split(), first))


def integer(form: Form, key: str) -> int | None:
    """An attribute, or None if it is missing or is no integer."""
    value = form.attributes.get(key)
    return value if isinstance(value, int) else None


def by_integer(key: str, make: Callable[[int], Meaning]) -> Callable[[Form], Meaning | None]:
    """The meaning of an op that needs only one integer attribute."""
    return lambda form: None if (value := integer(form, key)) is None else make(value)


def canonical_name(name: str) -> str:
    """The name under which an op is defined.

    Triton's AMD dialect was `amdgpu` until 3.6, and MLIR has an unrelated dialect of that name.
    """
    renamed = name.replace("amdgpu.", "amdg.", 1)
    if renamed in SPECS and name not in SPECS:
        return renamed
    return {"module": "builtin.module", "return": "func.return", "call": "func.call"}.get(
        name, name
    )


def spec_of(name: str) -> OpSpec:
    return SPECS.get(name, UNKNOWN)
