"""What a rule has found of one snapshot, for its check of the next."""

from __future__ import annotations

from typing import Any
from weakref import WeakKeyDictionary

from verifier.ir.module import Module

_TABLES: list[WeakKeyDictionary[Module, Any]] = []


def notes() -> WeakKeyDictionary[Module, Any]:
    """A table for one rule. A rule keeps nothing else from snapshot to snapshot."""
    _TABLES.append(WeakKeyDictionary())
    return _TABLES[-1]


def has_notes(module: Module) -> bool:
    """Whether a check of the next snapshot could differ if this one had only been read."""
    return any(table.get(module) for table in _TABLES) or any(map(has_notes, module.parts))
