"""What IR looks like among other text, and whether a text holds any."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from verifier.ops.families.control import FUNC_FUNC, MODULE, TRITON_FUNC

HEADER = "// -----// IR Dump"
MODULE_OPENINGS = ("module attributes {", "module {")
OPENS_A_MODULE = rf'module |"{MODULE.regex}"|{TRITON_FUNC.regex} '
OPENS_A_DUMP = rf"(?:[#!][\w$-]+ = |{OPENS_A_MODULE})"

_HEADER = re.compile(rf"{HEADER} (?:Before|After) ".encode())
# Lines of other processes may stand between a header and its IR.
_HEADER_AND_IR = re.compile(_HEADER.pattern + rf".*+\n(?s:.){{0,4000}}?{OPENS_A_DUMP}".encode())
_FUNCTION = re.compile(
    rf"\.func(?:(?<=\b{TRITON_FUNC.regex})|(?<=\b{FUNC_FUNC.regex}))".encode()
    + rb'(?:"\(\) |\s+(?:\w+\s+)?@(?:[\w.$-]+|"[^"\n]*")\s*\()'
)
_OPENS_WITH_IR = re.compile(
    rb"\s*(?:%b|#[\w$-]+ = (?:loc\(|#)|%b)"
    % (_HEADER.pattern, "|".join(map(re.escape, MODULE_OPENINGS)).encode())
)
_QUOTES_A_LINE = re.compile(rb"//|`|%0A|(?:^|\s)\d+ \| ")  # the last is a line of our own report
# In source code and documents: an indented block, a comment, a patch or a string.
_QUOTES_EACH_LINE = re.compile(rb"""\A\W+\Z|["']""")
_FENCES = (b'"""', b"'''", b"`", b"~~~")
_OPENS_A_BLOCK = re.compile(
    rb"""\b[Rr]#*"\w*\(?$|<<-?\s*['"]?\w+['"]?(?: [|>].*)?$|(?:^|\s)/\*|\[\{$|\\begin\{"""
    rb"""|<(?:pre|code|textarea|!--|!\[CDATA|\?xml)|[=(]\s*["']\\?$""",
    re.MULTILINE,
)
_OPENS_A_TRACE = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{[^\n]{0,1000}?"event_type" ?: ?"')
_LONGEST_LEAD = 2**12
_OVERLAP_BYTES = 2**16


def holds_ir(chunks: Iterable[bytes], is_source: bool = False) -> bool:
    """Whether the text has IR that it does not merely quote.

    A header with IR below it counts behind any prefix. A log may be named like source code or a
    document, but text that `is_source` counts only if its first dump is in no string or block.
    """
    for text, start in _windows(chunks):
        if not start and _OPENS_WITH_IR.match(text):
            return True
        for found in _HEADER_AND_IR.finditer(text, start):
            lead = _lead(text, found.start())
            if is_source:
                return not (_QUOTES_EACH_LINE.search(lead) or _ends_in_block(text[: found.start()]))
            if b"//" not in lead and not re.search(rb"\\n|%0A", found[0].partition(b"\n")[0]):
                return True
        for mark in () if is_source else (_HEADER, _FUNCTION):
            for found in mark.finditer(text, start):
                lead = _lead(text, found.start()).removesuffix(b'"tt').removesuffix(b'"func')
                if lead.count(b'"') % 2 == 0 and not _QUOTES_A_LINE.search(lead):
                    return True
    return False


def opens_a_trace(opening: bytes) -> bool:
    """Whether a text that starts so is a trace of tritonparse."""
    return bool(_OPENS_A_TRACE.match(opening))


def _windows(chunks: Iterable[bytes]) -> Iterator[tuple[bytes, int]]:
    """Each chunk after the end of the text above it, and where to start searching."""
    text = b""
    for chunk in chunks:
        kept = text[-_OVERLAP_BYTES:]
        # Without its NULs UTF-16 is found too, and can then be refused by name.
        text = kept + chunk.replace(b"\0", b"")
        yield text, max(len(kept) - 2 * _LONGEST_LEAD, 0)


def _lead(text: bytes, at: int) -> bytes:
    return text[max(at - _LONGEST_LEAD, 0) : at].rpartition(b"\n")[2]


def _ends_in_block(text: bytes) -> bool:
    return any(text.count(fence) % 2 for fence in _FENCES) or bool(_OPENS_A_BLOCK.search(text))
