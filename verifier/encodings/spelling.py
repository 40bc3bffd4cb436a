"""Encodings as text: in full for Triton, and in short for people."""

from __future__ import annotations

from verifier.ir.attributes import NO_ENTRIES, Attribute, Dictionary, Named, Phrase, spell

# Attributes keep their keys sorted; this is the order in which Triton prints them.
_KEY_ORDER = """
    dim opIdx parent kWidth version versionMajor versionMinor isTranspose sizePerThread
    threadsPerWarp warpsPerCTA ctaLayout instrShape isTransposed vec perPhase maxPhase
    swizzlingByteWidth transposed elementBitWidth order register lane warp offset block
    blockM blockN colStride numPartitions numGroups partitionDim partitionLayout
""".split()  # noqa: SIM905
_POSITIONS = {key: position for position, key in enumerate(_KEY_ORDER)}
_EVIDENT_KEYS = ("sizePerThread", "threadsPerWarp", "warpsPerCTA", "parent", "partitionLayout")


def attribute(name: str, **fields: Attribute) -> Named:
    """`attribute("#ttg.slice", dim=0, parent=p)` is what `#ttg.slice<{dim = 0, ...}>` reads as."""
    return Named(name, (Dictionary.of(fields),), NO_ENTRIES)


def full_spelling(value: Attribute | None) -> str:
    """Text that Triton parses, with the keys in its order."""
    match value:
        case Named(name, params, keyed) if params or keyed.items:
            return f"{name}<{', '.join([*map(full_spelling, params), *_entries(keyed)])}>"
        case Dictionary():
            return "{" + ", ".join(_entries(value)) + "}"
        case Phrase((tuple() as padding, Dictionary() as bases)):
            return f"{spell(padding)} {full_spelling(bases)}"
    return spell(value)


def short_spelling(value: Attribute | None) -> str:
    """Such as `slice<dim=0, blocked<[1,4], [4,8], [4,1], order=[1,0]>>`. It omits no value."""
    match value:
        case None:
            return "no encoding"
        case Named(name, params, keyed):
            parts = [*map(short_spelling, params), short_spelling(keyed)]
            inside = ", ".join(filter(None, parts))
            return (
                name.partition(".")[2] + f"<{inside}>" * bool(inside) if "." in name else str(value)
            )
        case Dictionary():
            evident = _EVIDENT_KEYS if "sizePerThread" in value.fields else _EVIDENT_KEYS[3:]
            return ", ".join(
                short_spelling(item) if key in evident else f"{key}={_short_item(item)}"
                for key, item in _ordered(value)
            )
        case Phrase(parts):
            return " ".join(map(short_spelling, parts))
    return spell(value).replace(", ", ",")


def _short_item(item: Attribute) -> str:
    return f"{{{short_spelling(item)}}}" if isinstance(item, Dictionary) else short_spelling(item)


def _entries(dictionary: Dictionary) -> list[str]:
    return [f"{key} = {full_spelling(item)}" for key, item in _ordered(dictionary)]


def _ordered(dictionary: Dictionary) -> list[tuple[str, Attribute]]:
    return sorted(dictionary.items, key=lambda item: _POSITIONS.get(item[0], len(_POSITIONS)))
