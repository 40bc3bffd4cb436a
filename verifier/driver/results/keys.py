"""Keys that cover all that a report depends on: the input, the options and the checker itself."""

from __future__ import annotations

import hashlib
import re
import sys
from collections import defaultdict
from dataclasses import fields, replace
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from itertools import count
from operator import attrgetter
from pathlib import Path

import verifier
from verifier.core.source import is_triton_library, unescape
from verifier.driver.options import Options
from verifier.grammar.logs.compiles import Compile
from verifier.grammar.logs.sections import Section

_LIBRARIES = ("z3-solver", "lark", "numpy", "ml_dtypes")
_SOURCES = (".py", ".lark")
_COMPILE_FACTS = attrgetter("resumed", "earlier", "marks_overrides")
_SECTION_FACTS = attrgetter(*[f.name for f in fields(Section) if f.name != "source"])
_PIECE = 2**20  # a snapshot may be too large to copy
_PYTHON_PLACE = re.compile(r'"[^"\n]*+(?<=\.py)":[1-9]\d*+:\d++')


def key_of_file(path: str, options: Options) -> bytes | None:
    """The report names the file, so the key does too. None if the file cannot be read."""
    try:
        with open(path, "rb") as file:
            return _key(options, "file", path, hashlib.file_digest(file, "sha256").digest())
    except OSError:
        return None


class CompileKeys:
    """Keys for the first so many sections of a compile.

    A key is the same in whichever log and under whichever test, and after the kernel has moved in
    its file or to another folder. It does cover which ops share a place, and which places lie in
    Triton's library, since checks go by that.
    """

    def __init__(self, compile_: Compile, options: Options) -> None:
        start = compile_.sections[0].source.first_line
        numbers: dict[str, int] = defaultdict(count().__next__)
        digests: dict[str, bytes] = {}  # most passes change nothing
        running = hashlib.sha256(ascii(_COMPILE_FACTS(compile_)).encode())
        self._options, self._prefixes = options, list[tuple[bytes, int]]()
        for section in compile_.sections:
            if (text := section.source.text) not in digests:
                digests[text] = _digest_by_place_numbers(text, numbers)
            facts = section.source.first_line - start, _SECTION_FACTS(section)
            running.update(digests[text] + ascii(facts).encode())
            self._prefixes.append((running.digest(), len(numbers)))
        self._places = list(numbers)
        self._in_library = bytes(is_triton_library(unescape(x.split('"')[1])) for x in numbers)

    def up_to(self, last: int, facts: object) -> tuple[bytes | None, list[str]]:
        """The key of the sections up to `last`, and the places in Python files that it leaves out.

        `facts` is all else that the report on them depends on.
        """
        digest, places = self._prefixes[last]
        key = _key(self._options, "compile", digest, self._in_library[:places], facts)
        return key, self._places[:places]


def _digest_by_place_numbers(text: str, numbers: dict[str, int]) -> bytes:
    digest, end = hashlib.sha256(), 0

    def add(label: object, stop: int) -> None:
        digest.update(f"{label} {stop - end} ".encode())
        for start in range(end, stop, _PIECE):
            digest.update(text[start : min(start + _PIECE, stop)].encode(errors="surrogatepass"))

    for place in _PYTHON_PLACE.finditer(text):
        if "//" not in place[0]:  # or it may be code, from the end of a string into a comment
            add(numbers[place[0]], place.start())
            end = place.end()
    add("rest", len(text))
    return digest.digest()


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
