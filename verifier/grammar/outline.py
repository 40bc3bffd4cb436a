"""Cuts what varies out of a piece of text, so that Lark sees each distinct outline once.

%7 = arith.addi %5, %3 : tensor<32xi32, #blocked> loc(#loc9)     a line
% = arith.addi %, % : tensor<32xi32, #blocked>                   its skeleton, and three names
% = arith.addi %, % : _                                          its outline, and one hole

Only single characters repeat possessively. A group does so as `(?>(?:...)*)`, because Python before
3.11.5 goes on from the wrong place when the last round of a possessive group fails halfway.
"""

import re
from functools import cache

from verifier.core import limits
from verifier.core.errors import InputError, LimitError
from verifier.core.source import STRING

HOLE = "\0"
NAME = "\0"  # no input holds this character, and no text has both names and holes cut out
VALUE = r"%[\w.$-]++(?:#\d++)?"
LOST_VALUE = r"<<(?:UNKNOWN SSA|NULL) VALUE>>"  # what MLIR prints for a value that is out of reach
_USUAL_NESTING = 4
_LONG_TEXT = 20_000


def balanced(opening: str, closing: str, depth: int, also: str = "") -> str:
    """A pattern for a bracketed text that nests up to `depth` deep. Strings may hold anything."""
    plain = f'[^{opening}{closing}"-]++|{also}-|{STRING}'
    pattern = f"{opening}(?>(?:{plain})*){closing}"
    for _ in range(depth - 1):
        pattern = f"{opening}(?>(?:{plain}|{pattern})*){closing}"
    return pattern


@cache
def _locations(depth: int) -> re.Pattern[str]:
    return re.compile(rf"({STRING})|(?<![\w.$%@#!])loc" + balanced(r"\(", r"\)", depth))


@cache
def _holes(depth: int) -> re.Pattern[str]:
    angles = balanced("<", ">", depth, also="->|(?<= )[<>]=|")
    number = r"-?(?:0x[0-9A-Fa-f]++|\d++(?:(?>(?:x\d++)+)|\.\d*+(?:[eE][-+]?\d++)?)?)"
    dictionary = rf"\{{(?>(?:[\w. =:,-]++|{STRING})+)\}}"
    numbers = r"\[\d[\d, ]{0,200}\]"
    named = rf"[#!]?[\w.$]*+{angles}|(?:[#!][\w.$-]++|tensor|dense)\s++{angles}"
    word = rf"(?<![\w.$^])(?:{named}|[#!][\w.$-]++|{number})"
    return re.compile(rf"({STRING}|{dictionary}|{numbers}|@[\w.$-]++|{word})")


_VALUES = re.compile(r"(%[\w.$-]++(?:#[1-9]\d*+)?)(?:#0)?")  # `%x#0` is `%x`
_VALUES_OR_STRINGS = re.compile(f"({VALUE}|{LOST_VALUE})|({STRING})")
_LOCATION = re.compile(r"\bloc\(")
_COMMENTS = re.compile(f"({STRING})|//.*")


def without_comments(text: str) -> str:
    """Only the lines that hold `//` are scanned, since few do."""
    parts: list[str] = []
    done = 0
    while (at := text.find("//", done)) >= 0:
        start, end = text.rfind("\n", 0, at) + 1, text.find("\n", at) + 1 or len(text)
        parts += text[done:start], _COMMENTS.sub(_only_strings, text[start:end])
        done = end
    return "".join([*parts, text[done:]]) if parts else text


def _only_strings(found: re.Match[str]) -> str:
    return found[1] or ""


def without_names(text: str) -> tuple[str, list[str]]:
    """`NAME` for all that looks like a value's name, even in a string, and those names."""
    parts = _VALUES.split(text)
    return NAME.join(parts[::2]), parts[1::2]


def _check_nesting(text: str) -> None:
    """A long text is refused before the patterns and the parser, which are slower, see it."""
    if len(text) < _LONG_TEXT:
        return
    depth = 0
    for found in re.finditer(rf"{STRING}|->|[<>]=|([(\[{{<])|([)\]}}>])", text):
        depth += bool(found[1]) - bool(found[2])
        if depth > limits.BRACKET_NESTING:
            raise LimitError(f"brackets nest past the limit of {limits.BRACKET_NESTING}")


def without_locations(statement: str) -> str:
    _check_nesting(statement)
    for depth in (_USUAL_NESTING, limits.BRACKET_NESTING):
        if _LOCATION.search(statement):
            statement = _locations(depth).sub(_only_strings, statement).rstrip()
    return statement


def skeleton(statement: str, mark: str = "%") -> tuple[str, list[str]]:
    """The statement without its locations and with `mark` for each value's name; those names."""
    statement = without_locations(statement)
    names = [name.removesuffix("#0") for name, _ in _VALUES_OR_STRINGS.findall(statement) if name]
    return _VALUES_OR_STRINGS.sub(lambda found: found[2] or mark, statement).strip(), names


def outline(text: str) -> tuple[str, list[str]]:
    """The text with a hole for each literal, alias and `name<...>`, and the text of each hole."""
    if HOLE in text:
        raise InputError("unexpected NUL character")
    _check_nesting(text)
    for depth in (_USUAL_NESTING, limits.BRACKET_NESTING):
        parts = _holes(depth).split(text)
        shape = HOLE.join(parts[::2])
        if "<" not in shape.replace(" <=", ""):
            return shape, parts[1::2]
    if text.count("<") > text.count(">") - text.count("->"):
        raise InputError("a '<' is never closed")
    raise LimitError(f"brackets do not match, or nest past the limit of {limits.BRACKET_NESTING}")
