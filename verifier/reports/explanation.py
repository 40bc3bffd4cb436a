"""What `layoutcheck explain` says of a module, as the plain data of its JSON."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

from verifier.core.findings import Report
from verifier.core.wording import counted
from verifier.encodings import full_spelling, short_spelling
from verifier.ir.attributes import Attribute
from verifier.ir.module import Module, Op, Value
from verifier.reports.json_report import dumps
from verifier.targets.target import banks_of
from verifier.tools.explain.costs import Cost
from verifier.tools.explain.ranking import Conversion, SharedAccess
from verifier.tools.explain.removal import Action, Removal, Status
from verifier.tools.explain.survey import Survey
from verifier.tools.explain.traffic import Traffic

SCHEMA = 1
Data: TypeAlias = dict[str, Any]
Ranked = TypeVar("Ranked", Conversion, SharedAccess)


def as_json(modules: list[Data], faults: Report) -> str:
    errors = [
        {"file": fault.file, "line": fault.line, "message": fault.message, "help": fault.help}
        for fault in faults.findings
    ]
    return dumps({"schema": SCHEMA, "modules": modules, "errors": errors})


def described(survey: Survey) -> Data:
    module = survey.module
    describer = _Describer(module)
    return {
        "file": module.source.file,
        "line": module.source.first_line + module.root.line,
        "functions": list(map(str, module.functions)),
        "counts": _counts(Counter(conversion.cost for conversion in survey.conversions)),
        "lowered_line": survey.lowered and survey.lowered.first_line,
        "shared_bytes": survey.shared_bytes,
        "banks": banks_of(module).number,
        "conversions": _ranked(survey.conversions, describer.conversion),
        "accesses": _ranked(survey.accesses, describer.access),
        "encodings": describer.encodings,
        "passes": [
            {"pass": census.pass_name, "line": census.line, "counts": _counts(census.counts)}
            for census in survey.passes
        ],
    }


def _ranked(items: list[Ranked], describe: Callable[[Ranked], Data]) -> list[Data]:
    """The items in their own order, each with its `rank`. The dearest is described first."""
    order = sorted(range(len(items)), key=lambda at: items[at].weight, reverse=True)
    found = {at: {"rank": rank} | describe(items[at]) for rank, at in enumerate(order, 1)}
    return [found[at] for at in range(len(items))]


def _traffic(traffic: Traffic | None) -> Data | None:
    if traffic is None:
        return None
    sides = {"stores": traffic.stores, "loads": traffic.loads}
    return traffic._asdict() | {name: side and side._asdict() for name, side in sides.items()}


def _counts(counts: Counter[Cost]) -> dict[str, int]:
    return {cost.value: counts[cost] for cost in Cost}


class _Describer:
    """Encodings are long and recur, so each gets a name, E1 and so on, and is spelt once."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._names: dict[Attribute | None, str] = {}
        self.encodings: Data = {}

    def conversion(self, conversion: Conversion) -> Data:
        op, cost, why, removal, depth, traffic = conversion
        (source,), (target,) = op.form.operand_types, op.form.result_types
        return self._place(op) | {
            "function": self._module.function_at(op.line),
            "value": op.results[0].name,
            "source": op.operands[0].name,
            "type": str(target.erased),
            "from": self._name(getattr(source, "encoding", None)),
            "to": self._name(getattr(target, "encoding", None)),
            "cost": cost,
            "cost_reason": why,
            "loop_depth": depth,
            "tensor_bytes": conversion.tensor_bytes,
            "traffic": _traffic(traffic),
            "rematerialisation": self._removal(removal, getattr(target, "encoding", None)),
        }

    def access(self, shared: SharedAccess) -> Data:
        op, (tensor, buffer, is_load), depth, traffic = shared
        return self._place(op) | {
            "function": self._module.function_at(op.line),
            "kind": "load" if is_load else "store",
            "type": str(tensor.erased),
            "encoding": self._name(tensor.encoding),
            "buffer_encoding": self._name(buffer.encoding),
            "loop_depth": depth,
            "traffic": _traffic(traffic),
        }

    def _removal(self, removal: Removal, target: Attribute | None) -> Data:
        return {
            "status": removal.status,
            "message": self._message(removal),
            "note": _why_left(removal, target),
            "culprit": removal.culprit and self._defined(removal.culprit),
            "assignment": [
                self._place(op)
                | {"value": v.name, "encoding": self._name(encoding), "action": action}
                for v, encoding, action, op in removal.assignment
            ],
            "steps": [
                self._place(user) | {"wants": value.name, "encoding": self._name(encoding)}
                for value, encoding, user, _ in removal.steps
            ],
        }

    def _message(self, removal: Removal) -> str:
        if removal.status is Status.REMOVABLE:
            actions = Counter(assigned.action for assigned in removal.assignment)
            work = [
                f"{verb} {counted(actions[action], noun)}"
                for action, verb, noun in _WORK
                if actions[action]
            ]
            return " and ".join(work) or "its source has that encoding already"
        if removal.culprit is None:
            return removal.why
        value = removal.culprit
        if removal.status is Status.CONFLICT:
            users = {self._name(s.encoding): s.user for s in removal.steps if s.value is value}
            wishes = (f"in {name} by {self._mention(user)}" for name, user in users.items())
            return f"{value.name} is wanted {', and '.join(wishes)}"
        op = self._module.definitions[value]
        what = self._mention(op) if value in op.results else f"an argument of {self._mention(op)}"
        verdict = "may not be cloned" if removal.status is Status.BLOCKED else "would be cloned"
        return f"{value.name}, {'from ' * (value in op.results)}{what}, {verdict}: {removal.why}"

    def _mention(self, op: Op) -> str:
        place = self._place(op)
        python = place["python"] and " ({file}:{line})".format(**place["python"])
        return f"the {op.name} on line {place['line']}{python or ''}"

    def _defined(self, value: Value) -> Data:
        return self._place(self._module.definitions[value]) | {"value": value.name}

    def _place(self, op: Op) -> Data:
        source = self._module.source
        python = source.python_line(op.line)
        return {
            "op": op.name,
            "line": source.first_line + op.line,
            "python": python and vars(python),
        }

    def _name(self, encoding: Attribute | None) -> str:
        if encoding not in self._names:
            name = self._names[encoding] = f"E{len(self._names) + 1}"
            text = None if encoding is None else full_spelling(encoding)
            self.encodings[name] = {"text": text, "short": short_spelling(encoding)}
        return self._names[encoding]


_WORK = (
    (Action.RE_ENCODE, "re-encode", "value"),
    (Action.DUPLICATE, "duplicate", "value"),
    (Action.REUSE, "reuse", "earlier conversion"),
)


def _why_left(removal: Removal, target: Attribute | None) -> str | None:
    if removal.status is not Status.REMOVABLE:
        return None
    if getattr(target, "name", None) == "#ttg.dot_op":
        return "Triton does not rematerialise a conversion to a dot operand"
    return "Triton keeps a conversion if its cost model finds duplicates or more registers dearer"
