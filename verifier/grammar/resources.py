"""Gives each `dense_resource<name>` the bytes that the text's `{-# ... #-}` section has for it."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from verifier.core.source import STRING
from verifier.grammar.outline import without_comments
from verifier.ir.attributes import AsWritten, Dictionary, Named, Phrase, Resource, WithNumberTypes
from verifier.ir.module import Form, Module

KEYWORD = "dense_resource"
_BLOB = re.compile(rf'(?<![\w.$-])([\w.$-]++|{STRING})\s*:\s*"0x([0-9A-Fa-f]*+)"')
_BUILTIN = re.compile(r"\bbuiltin\s*:\s*\{([^{}]*+)")  # other groups may use the same names
_ALIGNMENT_DIGITS = 8  # a blob starts with its alignment, which is no part of its data
_ELIDED = "__elided__"


def may_hide_data(text: str, in_log: bool) -> bool:
    """Whether two modules that both print as `text` may have different constants."""
    return _ELIDED in text if in_log else KEYWORD in text


def load_resources(module: Module, text: str, in_log: bool) -> None:
    """Replace the forms that name a resource.

    Without its blob, a resource is equal only to itself. A log's snapshots keep its name, so there
    it is the same in all of them, unless the printer left even the name out.
    """
    metadata = without_comments(text[text.find("{-#") :]) if "{-#" in text else ""
    section = "".join(_BUILTIN.findall(metadata))
    blobs = {
        name.strip('"'): f"0x{digits[_ALIGNMENT_DIGITS:].upper()}"
        for name, digits in _BLOB.findall(section)
    }
    for op in module.ops:
        form, place = op.form, (module.source.file, module.source.first_line + op.line)

        def loaded(written: Named, place: tuple[str, int] = place) -> Resource:
            name = str(written.params[0]) if written.params else _ELIDED
            is_known = name in blobs or (in_log and name != _ELIDED)
            return Resource(written, blobs.get(name), None if is_known else place)

        attributes = {key: _replaced(value, loaded) for key, value in form.attributes.items()}
        if attributes != form.attributes:
            types = form.operand_types, form.result_types
            op.form = Form(form.name, form.spec, attributes, *types, form.roles)


def _replaced(value: Any, loaded: Callable[[Named], Resource]) -> Any:
    if isinstance(value, tuple):
        return tuple(_replaced(item, loaded) for item in value)
    if isinstance(value, Named) and value.name == KEYWORD:
        return loaded(value)
    if isinstance(value, Named | Phrase | Dictionary | WithNumberTypes | AsWritten):
        return type(value)(
            *(_replaced(getattr(value, key), loaded) for key in value.__match_args__)
        )
    return value
