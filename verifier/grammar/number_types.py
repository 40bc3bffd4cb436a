"""Keeps the types of the numbers in an unknown op's attributes.

The reader drops a number's type, since the definition of a known op fixes it. Nothing does for an
unknown op, on which `1 : i32`, `1 : i64` and `true` may mean three things. So may `a`, `"a"` and
`@a`, which is why strings and symbols are marked too.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable

from verifier.core.source import STRING
from verifier.ir.attributes import WithNumberTypes
from verifier.ir.module import Form
from verifier.ops.declared_attributes import is_dialect_attribute

_MARKS = re.compile(
    rf"(?<![\w.$-])(?:([\w.$-]++|{STRING})\s*=(?!=)|(true|false|array<\w+)\b"
    rf"|-?(0x|(?=\d))[\w.+-]*+\s*:\s*((?:[su]?i|b?f)\d\w*|index)\b)|({STRING}|@)"
)
_IMPLIED = ("i64", "f64")


def number_marks(statement: str) -> tuple[str, ...]:
    """Each `key=` of the text, and after it the type of each number; nothing if there is none."""
    marks = []
    for key, word, base, type_, other in _MARKS.findall(statement):
        if key:
            marks.append(key.strip('"') + "=")
        elif word or type_:
            marks.append(word or (base + type_ if type_ == "f64" else type_))
        else:
            marks.append(other[0])
    return tuple(marks) if any(mark[-1] != "=" for mark in marks) else ()


def with_number_types(form: Form, marks: Iterable[str]) -> Form:
    """The form, with the types on each attribute that may change what the op does."""
    types, key = defaultdict(list), "syntax"
    for mark in marks:
        if mark[-1] != "=":
            types[key].append(mark)
        elif mark[:-1] in form.attributes:
            key = mark[:-1]
    attributes = dict(form.attributes)
    for key, value in form.attributes.items():
        implied = (*_IMPLIED, '"') if type(value) is str else _IMPLIED
        if not is_dialect_attribute(key) and any(mark not in implied for mark in types[key]):
            attributes[key] = WithNumberTypes(value, tuple(types[key]))
    return Form(form.name, form.spec, attributes, form.operand_types, form.result_types, form.roles)
