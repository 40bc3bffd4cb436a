"""Tells the faults that a pass brought in from those that it was given.

A fault is inherited if the op or value that has it comes from an op or value of the pass's input
that broke the same rule. `pairing` finds what comes from what.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from typing import TypeVar

from verifier.core.findings import Finding, Verdict
from verifier.driver.baseline.fingerprints import value_digests
from verifier.driver.pairing import OpOrValue, Traits, origins
from verifier.ir.module import Form, Module, Op, Value
from verifier.ir.types import DescriptorType, MemDescType, TensorType, Type
from verifier.ops.declared_attributes import declaration_of

# These rules report only the first op that shows a fault, and a pass may change which is first.
_ONCE_PER_ENCODING = ("illegal-encoding", "layout-thread-count")
_ONCE_PER_DESCRIPTOR = ("descriptor-encoding", "descriptor-unassigned")
_ONCE_PER_VALUE = ("use-not-dominated",)
_ONCE_PER_FORM = ("descriptor-tile", "descriptor-buffer")

Item = TypeVar("Item")
Key = TypeVar("Key")


class FaultyModule:
    """A snapshot with what the single-module rules find in it."""

    def __init__(self, module: Module, findings: list[Finding]) -> None:
        self._module, self._findings = module, findings

    def new_since(self, earlier: FaultyModule) -> list[Finding]:
        """The findings that this snapshot did not inherit from the previous one, `earlier`."""
        inherited: set[int] = set()
        for rule in self._by_rule.keys() & earlier._by_rule.keys():
            inherited.update(map(id, self._inherited(earlier, rule)))
        return [finding for finding in self._findings if id(finding) not in inherited]

    def altered_since(self, earlier: FaultyModule) -> Finding | None:
        """A finding about an op or an encoding that `earlier` does not have with the same fault.

        It may count as inherited, but may not do the same harm, so no proof can rest on it.
        """
        for rule, findings in self._by_rule.items():
            known = set(
                map(_faulty_part, earlier._faults(rule) if rule in earlier._by_rule else ())
            )
            for finding in findings:
                if not known.issuperset(map(_faulty_part, self._faulty_items(finding))):
                    return finding
        return None

    def _inherited(self, earlier: FaultyModule, rule: tuple[str, Verdict]) -> Iterable[Finding]:
        old_faults, new_faults = earlier._faults(rule), self._faults(rule)
        categories = set(map(_category, old_faults | new_faults))
        old = earlier._traits_of_all(categories, old_faults, self)
        new = self._traits_of_all(categories, new_faults, earlier)
        allowed = Counter({each.item: origin.faults for each, origin in origins(old, new).items()})
        old_wordings = set(map(_wording, earlier._by_rule[rule]))
        # If an op now has two faults, the inherited one is the one whose wording is unchanged.
        findings = sorted(self._by_rule[rule], key=lambda f: _wording(f) not in old_wordings)
        for finding in findings:
            items = self._faulty_items(finding)
            if any(allowed[item] > 0 for item in items):
                allowed.subtract(items)
                yield finding

    @cached_property
    def _by_rule(self) -> dict[tuple[str, Verdict], list[Finding]]:
        return _grouped(self._findings, lambda finding: (finding.rule, finding.verdict))

    def _faults(self, rule: tuple[str, Verdict]) -> Counter[OpOrValue]:
        return Counter(i for finding in self._by_rule[rule] for i in self._faulty_items(finding))

    def _faulty_items(self, finding: Finding) -> list[OpOrValue]:
        """The ops or values with the finding's fault, of which it may show only the first."""
        line = (finding.line or 0) - self._module.source.first_line
        ops = self._ops_by_line.get(line, [self._module.root])
        underlined = finding.excerpts[0].underline if finding.excerpts else ""
        op = next((op for op in ops if op.name == underlined), ops[0])
        witness = finding.counterexample
        values: list[Value] = []
        if finding.rule in _ONCE_PER_ENCODING:
            faulty = {
                _encoding(type_) for type_ in op.form.all_types if str(type_) == witness.get("type")
            }
            values = [value for key in faulty for value in self._values_by_encoding.get(key, ())]
        elif finding.rule in _ONCE_PER_DESCRIPTOR:
            faulty = {type_ for type_ in op.form.all_types if isinstance(type_, DescriptorType)}
            values = [value for key in faulty for value in self._values_by_encoding.get(key, ())]
        elif finding.rule in _ONCE_PER_VALUE:
            defined = (value for value in op.operands if value in self._module.definitions)
            values = [value for value in defined if value.name == witness.get("value")][:1]
        elif finding.rule in _ONCE_PER_FORM or finding.verdict is Verdict.UNKNOWN:
            is_first = op is self._module.forms.get(op.form)
            return list(self._ops_by_form[op.form]) if is_first else [op]
        return list(values) or [op]

    def _traits_of_all(
        self, categories: set[Hashable], faults: Counter[OpOrValue], other: FaultyModule
    ) -> list[Traits]:
        items: list[OpOrValue] = [*self._module.ops, *self._module.definitions]
        return [self._traits(i, faults[i], other) for i in items if _category(i) in categories]

    def _traits(self, item: OpOrValue, faults: int, other: FaultyModule) -> Traits:
        module = self._module
        op = item if isinstance(item, Op) else module.definitions[item]
        operands = tuple(self._digests.get(value) for value in op.operands)
        kind: Hashable
        identity: Hashable
        if isinstance(item, Op):
            types = op.form.all_types
            kind = op.name, tuple(type_.erased for type_ in types)
            identity = kind, operands
        else:
            kind = op.name, item.type.erased
            types, identity = (item.type,), self._digests.get(item)
        return Traits(
            item,
            op.name,
            kind,
            types,
            identity,
            module.function_at(item.line),
            module.source.python_line(op.line),
            other._digest_set.issuperset(operands),
            faults,
        )

    @cached_property
    def _digests(self) -> dict[Value, str]:
        return value_digests(self._module)

    @cached_property
    def _digest_set(self) -> set[str | None]:
        return set(self._digests.values())

    @cached_property
    def _ops_by_line(self) -> dict[int, list[Op]]:
        return _grouped(self._module.ops, lambda op: op.line)

    @cached_property
    def _ops_by_form(self) -> dict[Form, list[Op]]:
        return _grouped(self._module.ops, lambda op: op.form)

    @cached_property
    def _values_by_encoding(self) -> dict[Hashable, list[Value]]:
        return _grouped(self._module.definitions, lambda value: _encoding(value.type))


def _wording(finding: Finding) -> Hashable:
    return finding.message, finding.notes


def _faulty_part(item: OpOrValue) -> Hashable:
    """An op's name, types and significant attributes; or a value's encoding."""
    if isinstance(item, Value):
        return _encoding(item.type)
    form = item.form
    attributes = (
        each for each in form.attributes.items() if not declaration_of(each[0], form.spec)
    )
    return form.name, form.all_types, frozenset(attributes)


def _category(item: OpOrValue) -> Hashable:
    """An op's name or a value's bare type. Only categories that have a fault need pairing."""
    return item.name if isinstance(item, Op) else item.type.erased


def _encoding(type_: Type) -> Hashable:
    """The type's encoding; for a descriptor the whole type, as legality depends on its block."""
    return type_.encoding if isinstance(type_, TensorType | MemDescType) else type_


def _grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups
