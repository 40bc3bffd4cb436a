"""The reader: MLIR text in custom or generic form, of any Triton release, to IR."""

from typing import Any

from verifier.core.errors import InputError
from verifier.core.source import Source
from verifier.grammar.modules import read_modules
from verifier.grammar.values import Aliases
from verifier.ir.module import Module
from verifier.ir.types import Type

__all__ = ["Aliases", "parse_attribute", "parse_modules", "parse_type", "read_modules"]


def parse_attribute(text: str, aliases: Aliases | None = None) -> Any:
    return (aliases or Aliases()).attribute(text.replace("\n", " ").strip())


def parse_type(text: str, aliases: Aliases | None = None) -> Type:
    found = parse_attribute(text, aliases)
    if not isinstance(found, Type):
        raise InputError("expected a type, such as tensor<8x8xf32, #ttg.blocked<{...}>>")
    return found


def parse_modules(text: str, file: str = "<text>") -> list[Module]:
    return list(read_modules(Source(file, text)))
