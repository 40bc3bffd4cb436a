"""The kernel's own assembly or library function takes its operands and gives its results."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from verifier.rules.lowering.segments import Segment
from verifier.rules.lowering.threads import bits_of
from verifier.rules.lowering.values import (
    UNDEFINED,
    Computed,
    Content,
    Joined,
    Piece,
    Register,
    UncheckedError,
    is_same,
    lanes_of,
)
from verifier.targets.instructions.ptx import is_copy

_WORD_BITS = 32


def require_foreign_code(segment: Segment, name: str) -> None:
    """Each run of the instruction `name` takes a pack of each operand. Other code only packs."""
    op, computed = segment.op, segment.machine.computed
    pack = op.form.attributes.get("packed_element", 1)
    if not isinstance(pack, int) or pack < 1:
        raise UncheckedError("its packs have no size")
    places: dict[Content, int] = {}
    for _, run in groupby((s for s in computed if s.name == name), lambda symbol: symbol.line):
        words = list(run)
        if not _takes_operands(segment, list(_elements(words[0].arguments)), pack):
            raise UncheckedError("its own assembly or function does not get its operands")
        places |= {word: n for n, word in enumerate(words)}
    is_own = all(symbol.name in (name, "zext", "trunc") for symbol in computed)
    is_copied, start = is_copy(str(op.form.attributes.get("asm_string"))), 0
    for result, content in zip(op.results, segment.results, strict=True):
        end = start + pack // min(pack, _WORD_BITS // (bits_of(result.type) or 1) or 1)
        for value in () if content is None else lanes_of(content, 1):
            source = _unpacked(value)
            is_word = type(source) is Computed and start <= places.get(source, -1) < end
            is_own &= is_word or (is_copied and type(value) is Register)
        start = end
    if not is_own:
        raise UncheckedError("its results are not those of its own assembly or function")


def _takes_operands(segment: Segment, elements: list[Content], pack: int) -> bool:
    """Whether `elements` has a pack of each operand. Which registers they are is checked apart."""
    if len(elements) != pack * len(segment.operands):
        return False
    for n, element in enumerate(elements):
        bound = segment.bound(n // pack)
        is_padding = element is UNDEFINED and 0 < len(bound.registers) % pack <= n % pack
        is_own = type(element) is Register and element.source == bound.value
        if not (is_own or is_padding or is_same(element, bound.registers[0])):
            return False
    return True


def _elements(value: Content) -> Iterator[Content]:
    match value:
        case tuple(parts) | Joined(parts=parts):
            for part in parts:
                yield from _elements(part)
        case Computed(name="zext", bits=bits, arguments=(narrow,)) if bits <= _WORD_BITS:
            yield narrow
        case _:
            yield value


def _unpacked(value: Content) -> Content:
    match value:
        case Piece(whole=word) | Computed(name="trunc", arguments=(word,)):
            return _unpacked(word)
    return value
