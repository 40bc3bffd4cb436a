"""Cuts the text of a module into its functions, so that those which a pass left need no reading."""

from __future__ import annotations

import re
from typing import NamedTuple

from verifier.grammar import resources
from verifier.grammar.modules import essence
from verifier.ops.families.control import TRITON_FUNC

_MODULE = "\nmodule {"
_FUNCTION = f"\n  {TRITON_FUNC.name} "
END_MARK = "end of the excerpt"
_SYMBOL = re.compile(r'@(?:"([^"\n]*+)"|([\w.$-]++))')
_LOCATION_NUMBER = re.compile(r"\(#loc\d++\)")
_ONLY_LOCATIONS = re.compile(r"(?>(?:\n(?:#loc\d* = loc\([^{\n]*\)(?=\n|\Z))?)*)")


class FunctionTexts(NamedTuple):
    """The text of each function after `tt.func`, by name, and the `end` of their module."""

    functions: dict[str, str]
    end: str

    def with_callees(self, name: str) -> list[str]:
        """The function, and all that it names, directly or not."""
        names, seen = [name], {name}
        for caller in names:
            for quoted, bare in _SYMBOL.findall(self.functions[caller]):
                if (callee := quoted or bare) in self.functions and callee not in seen:
                    seen.add(callee)
                    names.append(callee)
        return names

    def module_of(self, names: list[str]) -> str:
        """These functions, then a declaration of `END_MARK`, which a stray brace would cut off."""
        parts = [_MODULE, *map(self.functions.__getitem__, names), f'private @"{END_MARK}"()']
        return _FUNCTION.join(parts) + self.end


def function_texts(text: str) -> FunctionTexts | None:
    """None unless the text is as Triton prints TTIR, with no alias but those of locations."""
    if resources.KEYWORD in text or text.count(_FUNCTION) < 2:
        return None
    above, _, module = f"\n{essence(text)}".partition(_MODULE + _FUNCTION)
    body, brace, end = module.partition("\n}")
    if not (brace and _ONLY_LOCATIONS.fullmatch(above)) or '\\"' in body:
        return None
    # Locations are numbered anew in each dump. The same characters in a string would count.
    if "#loc" in "".join(body.split('"')[1::2]):
        return None
    parts = _LOCATION_NUMBER.sub("(#loc)", body).split(_FUNCTION)
    symbols = map(_SYMBOL.search, parts)
    functions = {x[1] or x[2]: part for x, part in zip(symbols, parts, strict=True) if x}
    return FunctionTexts(functions, brace + end) if len(functions) == len(parts) else None
