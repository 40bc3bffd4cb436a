"""Reads the attributes of an op: which are significant, and what the others claim.

Two ops are equal only if they agree on each *significant* attribute, which is every one that
`declared_attributes` does not declare inert or a claim on that op.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, TypeAlias

from verifier.core.caches import remembered
from verifier.ir.attributes import Named, Phrase, spell
from verifier.ir.module import Form
from verifier.ops.declared_attributes import SYNCED, TrustedAttribute, declaration_of

Attributes: TypeAlias = tuple[tuple[str, Any], ...]

_HINTS_ON_ARGUMENTS = ("tt.divisibility_arg", "tt.contiguity_arg", "tt.constancy_arg")
_CACHE_KEYS = ("cache", "cacheModifier", "cachePolicy")
# `.cv` and `.wt`, by their keywords and their numbers. AMD lowers both to volatile accesses.
_COHERENT = {"cv": "cv", "7": "cv", "wt": "wt", "6": "wt"}
# Any other word of a loop annotation may promise something, or let LLVM regroup a float sum.
_LOOP_STEERING = re.compile(
    r"llvm|loop_annotation|(loop_)?(licm|unroll)|disable(Nonforced)?|(versioning|runtime)Disable"
    r"|full|count|true|false|i32"
)
_AXIS_CLAIMS = ("tt.divisibility", "tt.contiguity", "tt.constancy")
_CLAIMS = (*_AXIS_CLAIMS, "fastMath", "maxNumImpreciseAcc", *SYNCED)


def claims(attributes: Mapping[str, Any]) -> list[tuple[str, Any]]:
    return [(key, attributes[key]) for key in _CLAIMS if attributes.get(key)]


def promises_of(form: Form) -> list[tuple[str, Any]]:
    """The claims that the before must make too. Triton takes a read with a token for synced."""
    derived = SYNCED if form.roles.get("token") else ()
    return [claim for claim in claims(form.attributes) if claim[0] not in derived]


def claims_on_rounding(attributes: Mapping[str, Any]) -> list[tuple[str, Any]]:
    return [claim for claim in claims(attributes) if claim[0] not in _AXIS_CLAIMS]


def claims_on_arguments(attributes: Mapping[str, Any]) -> list[tuple[str, Any]]:
    return [item for item in attributes.items() if item[0].startswith(_HINTS_ON_ARGUMENTS)]


def significant(form: Form, *understood: str) -> Attributes:
    """The op's significant attributes other than the `understood`, sorted by name."""
    kept = _significant(form) if form.attributes else ()
    return tuple([item for item in kept if item[0] not in understood]) if understood else kept


@remembered(50_000)
def _significant(form: Form) -> Attributes:
    kept = [
        (key, value)
        for key, value in form.attributes.items()
        if not declaration_of(key, form.spec) or _promises_of_loop(key, value)
    ]
    if form.spec.known and (modifiers := _coherent_modifiers(form.attributes)):
        kept.append(("coherent", modifiers))
    return tuple(sorted(kept, key=lambda item: item[0]))


def _promises_of_loop(key: str, value: Any) -> bool:
    if not key.endswith("loop_annotation"):
        return False
    return not all(map(_LOOP_STEERING.fullmatch, re.findall(r"[A-Za-z_]\w*", spell(value))))


def declared_claims(form: Form) -> dict[str, TrustedAttribute]:
    """The op's attributes that a rule must check, by name."""
    entries = ((key, declaration_of(key, form.spec)) for key in form.attributes)
    return {key: entry for key, entry in entries if isinstance(entry, TrustedAttribute)}


def unread(form: Form) -> Attributes:
    """The significant attributes that the op's meaning does not account for."""
    return significant(form, *form.spec.reads.split()) if form.attributes else ()


def is_volatile(form: Form) -> bool:
    """Whether each run of the op can be seen from outside, even if it only reads."""
    return bool(form.attributes.get("isVolatile"))


def is_left_to_pipeliner(form: Form) -> bool:
    """Whether the pipeliner is to make an MMA overlap its own next run."""
    return bool(form.attributes.get("tt.self_latency"))


def is_relaxed(form: Form) -> bool:
    """Whether an atomic op orders no access to another address."""
    return form.attributes.get("sem") == "relaxed"


def has_axis_claims(attributes: Mapping[str, Any]) -> bool:
    return any(key in attributes for key in _AXIS_CLAIMS)


def axis_claims(attributes: Mapping[str, Any], rank: int) -> list[tuple[int, ...]]:
    """The divisibility, contiguity and constancy that are claimed of each axis of a value."""
    by_claim = [_by_axis(attributes.get(key, 1), rank) for key in _AXIS_CLAIMS]
    return list(zip(*by_claim, strict=True))


def _by_axis(claim: Any, rank: int) -> tuple[int, ...]:
    if isinstance(claim, Phrase):
        claim = claim.parts[0]
    if isinstance(claim, Named):
        claim = claim.params[0]
    return claim if isinstance(claim, tuple) else (claim,) * rank


def _coherent_modifiers(attributes: Mapping[str, Any]) -> tuple[str, ...]:
    """The cache modifiers, in any spelling, by which programs see each other's stores."""
    given = [attributes[key] for key in _CACHE_KEYS if key in attributes]
    words = {str(getattr(each, "fields", {}).get("cache_modifier", each)) for each in given}
    return tuple(sorted({_COHERENT[word] for word in words & _COHERENT.keys()}))


def unroll_factor(form: Form) -> int:
    """How many iterations of a loop the user asks to have unrolled into one."""
    factor = form.attributes.get("tt.loop_unroll_factor")
    return factor if isinstance(factor, int) else 1


def may_contract(form: Form) -> bool:
    """Whether the op's only fast-math flag lets it fuse into a multiply-add."""
    return form.attributes.get("fastmath") == ("contract",)
