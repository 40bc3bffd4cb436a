"""A report as bytes. Unpacking builds only a report's own classes, so an entry can run no code."""

from __future__ import annotations

import io
import pickle
import zlib
from collections import Counter
from enum import Enum
from typing import Any

from verifier.core import configs, findings, source
from verifier.core.findings import Report

_CLASSES = {
    (each.__module__, each.__name__): each
    for module in (configs, findings, source)
    for each in vars(module).values()
    if isinstance(each, type) and each.__module__ == module.__name__
} | {("collections", "Counter"): Counter}


class _Pickler(pickle.Pickler):
    def reducer_override(self, each: object) -> Any:
        # Python 3.11.2 would spell a member as a call of `getattr`, which no entry may make.
        return (type(each), (each.value,)) if isinstance(each, Enum) else NotImplemented


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return _CLASSES[module, name]


def packed(key: bytes, report: Report, context: object) -> bytes:
    """With the key inside, and zlib's checksum round it, damage cannot pass for another report."""
    pickled = io.BytesIO()
    _Pickler(pickled).dump((key, report, context))
    return zlib.compress(pickled.getvalue(), level=1)


def unpacked(key: bytes, entry: bytes) -> tuple[Report, Any] | None:
    try:
        its_key, report, context = _Unpickler(io.BytesIO(zlib.decompress(entry))).load()
    except Exception:  # a damaged pickle can raise anything
        return None
    return (report, context) if its_key == key else None
