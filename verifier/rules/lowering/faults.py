"""What a check of the lowering can find, before it is worded as a finding."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from verifier.ir.module import Op

ELEMENT_RULE = "lowering-wrong-element"
VECTOR_RULE = "lowering-vector-width"
ADDRESS_RULE = "lowering-bad-address"
RACE_RULE = "lowering-race"


@dataclass(frozen=True)
class Fault:
    """Something wrong in the lowered code of one op.

    `lines` pairs lines of the lowered snapshot with remarks, the instruction at fault first.

    `other` is the earlier op of a race. `facts` holds only what JSON can. A fault that
    `is_missing_code` stands only if all other code is accounted for.
    """

    rule: str
    message: str
    lines: tuple[tuple[int, str], ...]
    facts: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    other: Op | None = None
    is_missing_code: bool = False


def missing_stores() -> Fault:
    facts = {"thread": 0, "register": 0, "got": "no store", "expected": "a store"}
    return Fault(ELEMENT_RULE, "its code stores nothing", (), facts, is_missing_code=True)
