"""A name for a finding that depends on what the IR computes, and not on how it is written.

Each value gets a digest of the op that gives it and of that op's operands, so value names, line
numbers, aliases and locations drop out. A fingerprint covers the ops that the finding points at,
and every effect that the pass changed. A rule stops at a pass's first fault, so it is this second
part that keeps a known fault from hiding a new one. Where a `value-changed` finding points depends
on the witness that was found, so its fingerprint has the second part alone.

Baselines store these digests: a change to them makes users' known findings new.
"""

from __future__ import annotations

import hashlib
import re
from collections import ChainMap
from collections.abc import Callable, Sequence
from contextlib import suppress

from verifier.core.caches import remembered
from verifier.core.errors import InputError
from verifier.core.findings import Finding
from verifier.core.source import Source
from verifier.grammar import read_modules
from verifier.ir.attributes import spell
from verifier.ir.module import Form, Module, Op, Value
from verifier.ops.attributes import is_volatile
from verifier.ops.families.control import MODULE
from verifier.ops.families.view import CONVERT_LAYOUT
from verifier.ops.spec import Effect
from verifier.rules.comparison import VALUE_RULE

_WRITES = Effect.WRITES_GLOBAL | Effect.WRITES_LOCAL
INCIDENTAL = re.compile(r"\S*/\S*|%[\w$.#-]+|0x\w+|\d+")


def fingerprint(finding: Finding) -> str:
    if finding.after is None:
        words = [INCIDENTAL.sub("", text) for text in (finding.message, *finding.notes)]
        return _digest(_identity(finding), words)
    if finding.rule == VALUE_RULE:
        after, *_ = sides = digests_of(finding)
        effects = _changed_effects(*sides) if after.effects != sides[-1].effects else None
        return _digest(_identity(finding), effects or sorted(after.effects))
    return fingerprint_as_shown(finding)


def fingerprint_as_shown(finding: Finding) -> str:
    """The fingerprint that covers the ops which the finding points at.

    A baseline entry without `inputs` may have this one even for `value-changed`.
    """
    return fingerprinter(finding)(_shown_ops(finding))


def fingerprinter(finding: Finding) -> Callable[[Sequence[str | None]], str]:
    """A function from digests of ops to the fingerprint of `finding`, if it pointed at those."""
    head, tail = ascii(_identity(finding)), _changed_effects(*digests_of(finding))
    return lambda ops: _hash(f"({head}, {list(ops)!a}, {tail})")


def _identity(finding: Finding) -> tuple[str | None, ...]:
    return finding.rule, finding.verdict.value, finding.pass_name, finding.function


def digests_of(finding: Finding) -> list[SnapshotDigests]:
    """The digests of the finding's after, and then of its before if it has one."""
    sources = filter(None, (finding.after, finding.before))
    return [_snapshot_digests(source, finding.pass_name is not None) for source in sources]


def _shown_ops(finding: Finding) -> list[str | None]:
    placed = ChainMap(*(side.ops for side in digests_of(finding)))
    return [placed.get((excerpt.file, excerpt.line)) for excerpt in finding.excerpts]


@remembered(4)
def _changed_effects(after: SnapshotDigests, before: SnapshotDigests | None = None) -> str:
    return ascii(sorted(after.effects ^ before.effects) if before else [])


def value_digests(module: Module) -> dict[Value, str]:
    """Equal for two values that are computed alike, whatever their names and encodings."""
    digests = SnapshotDigests()
    digests.add(module)
    return digests.values


def _digest(*parts: object) -> str:
    return _hash(ascii(parts))


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


@remembered(4096)
def _spelling(form: Form, with_encodings: bool) -> str:
    types = (*form.operand_types, *form.result_types)
    attributes = sorted((key, spell(value)) for key, value in form.attributes.items())
    return _digest(form.name, attributes, [str(t if with_encodings else t.erased) for t in types])


class SnapshotDigests:
    """The digests of one snapshot: of each value, of each effect, and of each op by its place.

    Those of `ops` have the op's encodings. `meanings` gives, for each, the digest without them.
    """

    def __init__(self) -> None:
        self.values: dict[Value, str] = {}
        self.effects: set[str] = set()
        self.ops: dict[tuple[str, int], str] = {}
        self.meanings: dict[str, str] = {}
        self._writes = 0

    def add(self, module: Module) -> None:
        self._visit(module.root, "", module.source)

    def _visit(self, op: Op, scope: str, source: Source) -> str:
        place = source.file, source.first_line + op.line
        form, operands = op.form, [self.values.get(value) for value in op.operands]
        if "sym_name" in form.attributes or form.spec is MODULE:
            self._writes = 0
            digest = self.ops[place] = _digest(form.name, form.attributes.get("sym_name"))
        else:
            self.ops[place] = _digest(_spelling(form, True), operands)
            # Memory is ordered by counting writes, so that one fault does not taint all after it.
            moment = (scope, self._writes) if form.spec.effect or not op.results else None
            digest = _digest(_spelling(form, form.spec.placed), operands, op.successors, moment)
            if form.spec is CONVERT_LAYOUT and operands:
                digest = operands[0] or digest
        writes = bool(form.spec.effect & _WRITES or is_volatile(form))
        if op.regions:
            digest = _digest(digest, self._visit_regions(op, digest, source))
        elif writes or not op.results:
            self.effects.add(digest)
            self._writes += writes
        self.meanings[self.ops[place]] = digest
        for position, value in enumerate(op.results):
            self.values[value] = _digest(digest, position) if position else digest
        return digest

    def _visit_regions(self, op: Op, head: str, source: Source) -> list[str]:
        """The digests of the blocks' terminators."""
        terminators = []
        for number, block in enumerate(op.blocks):
            scope = _digest(head, number)
            for position, value in enumerate(block.arguments):
                self.values[value] = _digest(scope, position)
            terminators += [self._visit(inner, scope, source) for inner in block.ops][-1:]
        return terminators


@remembered(4)
def _snapshot_digests(source: Source, in_log: bool) -> SnapshotDigests:
    digests = SnapshotDigests()
    with suppress(InputError):  # damage after a module has a finding of its own
        for module in read_modules(source, in_log):
            digests.add(module)
    return digests
