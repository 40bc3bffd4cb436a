"""Keys that cover all that a report depends on: the input, the options and the checker itself."""

from __future__ import annotations

import hashlib
import sys
from dataclasses import fields, replace
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import verifier
from verifier.driver.options import Options
from verifier.grammar.logs.compiles import Compile

_LIBRARIES = ("z3-solver", "lark", "numpy", "ml_dtypes")
_SOURCES = (".py", ".lark")


def key_of_file(path: str, options: Options) -> bytes | None:
    """The report names the file, so the key does too. None if the file cannot be read."""
    try:
        with open(path, "rb") as file:
            return _key(options, "file", path, hashlib.file_digest(file, "sha256").digest())
    except OSError:
        return None


def key_of_compile(compile_: Compile, options: Options) -> bytes | None:
    """The same for a compile wherever it stands, in whichever log and under whichever test."""
    start = compile_.sections[0].source.first_line
    facts: list[object] = [compile_.continues, compile_.resumed, compile_.marks_overrides]
    for section in compile_.sections:
        text = section.source.text.encode(errors="surrogatepass")
        facts += [section.source.first_line - start, hashlib.sha256(text).digest()]
        facts += [getattr(section, f.name) for f in fields(section) if f.name != "source"]
    return _key(options, "compile", *facts)


def _key(options: Options, *facts: object) -> bytes | None:
    if (checker := _checker()) is None:
        return None
    # A set is printed in an order that differs from one process to the next.
    chosen = sorted(options.assume), sorted(options.no_assume)
    rest = replace(options, assume=frozenset(), no_assume=frozenset())
    return hashlib.sha256(ascii((checker, rest, chosen, facts)).encode()).digest()


@cache
def _checker() -> tuple[object, ...] | None:
    """layoutcheck's code and the versions of what it runs on, or None if one is not known."""
    root, digest = Path(verifier.__file__).parent, hashlib.sha256()
    try:
        for path in sorted(path for path in root.rglob("*") if path.suffix in _SOURCES):
            digest.update(f"\0{path.relative_to(root)}\0".encode() + path.read_bytes())
        return digest.digest(), sys.version_info[:3], *map(version, _LIBRARIES)
    except (OSError, PackageNotFoundError):
        return None
