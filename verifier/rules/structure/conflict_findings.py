"""The findings on a value that does not have the type that a use needs."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from functools import cached_property

from verifier.core.findings import Excerpt, Finding, Table, Verdict
from verifier.encodings import (
    LinearLayout,
    NoLayoutError,
    UnknownEncodingError,
    encoding_of,
    full_spelling,
    layout_of,
    ownership_grid,
    short_spelling,
)
from verifier.encodings.gf2 import identity
from verifier.encodings.layout import Coordinates, unflatten
from verifier.ir.attributes import Named
from verifier.ir.module import Module, Op, Value
from verifier.ir.types import DescriptorType, ShapedType, TensorType, Type
from verifier.ops.families.view import CONVERT_LAYOUT
from verifier.ops.meanings.on_tensors import Stack
from verifier.rules.registry import rule
from verifier.rules.structure.conflict_excerpts import Excerpts
from verifier.rules.structure.conflict_flow import Handover
from verifier.rules.structure.conflict_types import Conflict

_GRID_WINDOW = 32


def fitting(cause: Value) -> tuple[str, int]:
    return f"{cause.name or 'the result'}, which it must fit", cause.line


class ConflictReporter:
    """Words the conflicts of one module, and finds the lines that explain them."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._lines = Excerpts(module.source)

    @cached_property
    def _users(self) -> dict[Value, list[Op]]:
        users = defaultdict(list)
        for op in self._module.ops:
            for value, written in zip(op.operands, op.form.operand_types, strict=True):
                if written is value.type:
                    users[value].append(op)
        return users

    @cached_property
    def _makers(self) -> dict[Value, Op]:
        return {value: op for op in self._module.ops for value in op.results}

    @cached_property
    def _uses(self) -> set[tuple[Op, Value]]:
        return {(op, value) for op in self._module.ops for value in op.operands}

    def other_use(self, value: Value, op: Op) -> Op | None:
        """Another op that takes `value` as it is."""
        return next((user for user in self._users[value] if user is not op), None)

    @cached_property
    def _holders(self) -> dict[Op, Op]:
        """For each terminator that hands values on, the op whose region it ends."""
        return {
            last: holder
            for holder in self._module.region_ops
            for region in holder.regions
            for block in region
            for last in block.ops[-1:]
            if "values" in last.form.roles
        }

    def origin(self, op: Op, written: Type) -> tuple[str, int]:
        """Why `op` is written with that type, and the line that shows it."""
        if holder := self._holders.get(op):
            return f"the {holder.name} that takes it", holder.line
        tied = (
            op.operands if op.form.spec.alike == "*" or isinstance(op.form.meaning, Stack) else []
        )
        twin = next((value for value in tied if value.type is written), None)
        return fitting(twin) if twin else ("", op.line)

    def finding(self, conflict: Conflict) -> Finding:
        op, value, found, wanted, _, _ = conflict
        is_shaped = isinstance(found, ShapedType) and isinstance(wanted, ShapedType)
        if not is_shaped or found.erased is not wanted.erased:
            excerpts = self._excerpts(conflict, str(found.erased), str(wanted.erased))
            return _mismatch(f"{op.name} needs {wanted.erased}, and has {found.erased}", excerpts)
        assert isinstance(found, ShapedType)
        assert isinstance(wanted, ShapedType)
        noun = "descriptor" if isinstance(found, DescriptorType) else "value"
        message = f"{op.name} needs a {noun} in another encoding than the one it has"
        if self._makers.get(value) is op:
            message = f"the result of {op.name} has another encoding than the op gives it"
        finding = Finding(
            "encoding-conflict",
            Verdict.REFUTED,
            message,
            self._excerpts(conflict, "encoding A", "encoding B"),
            notes=(f"A: {short_spelling(found.encoding)}", f"B: {short_spelling(wanted.encoding)}"),
            help=_help(conflict, wanted, (op, value) in self._uses),
            counterexample={"value": value.name, "has": str(found), "needs": str(wanted)},
        )
        if reason := _why_undecided(found, wanted):
            message = f"{op.name} needs two encodings to be equal, and {reason}"
            return replace(finding, verdict=Verdict.UNKNOWN, message=message)
        return _with_witness(finding, found, wanted)

    def _excerpts(self, conflict: Conflict, has: str, needs: str) -> tuple[Excerpt, ...]:
        op, value, _, _, reason, reason_line = conflict
        name = value.name or "the result"
        labels = {op.line: (f"{name} is needed with {needs}", value.name)}
        if reason and reason_line == op.line:
            labels[op.line] = f"{name} is needed with {needs}, because of {reason}", value.name
        elif reason:
            labels[reason_line] = f"{needs} comes from {reason}", ""
        if value.line in labels:
            label, underline = labels[value.line]
            labels[value.line] = f"{label}; {name} has {has}", underline
        else:
            labels[value.line] = f"{name} is defined with {has}", value.name
        if other := self.other_use(value, op):
            labels.setdefault(other.line, (f"this {other.name} takes it with {has}", value.name))
        return tuple(self._lines.of(line, *remark) for line, remark in labels.items())


def _why_undecided(found: ShapedType, wanted: ShapedType) -> str | None:
    """Why two encodings may be equal after all: they are not modelled, and may omit defaults."""
    names = {t.encoding.name if isinstance(t.encoding, Named) else None for t in (found, wanted)}
    for type_ in (found, wanted) if len(names) == 1 else ():
        try:
            encoding_of(type_.encoding)
        except UnknownEncodingError as error:
            return str(error)
        except NoLayoutError:
            return None
    return None


def _help(conflict: Conflict, wanted: ShapedType, is_operand: bool) -> str:
    name = conflict.value.name or "the result"
    if not isinstance(wanted, TensorType):
        return f"give {name} and all values that it meets one encoding"
    if wanted.encoding is None:
        return f"give an encoding to both {name} and its use, or to neither"
    if not is_operand:
        return f"give {name} the encoding {full_spelling(wanted.encoding)}"
    return f"give this use a {CONVERT_LAYOUT.name} of {name} to {full_spelling(wanted.encoding)}"


def _with_witness(finding: Finding, found: ShapedType, wanted: ShapedType) -> Finding:
    try:
        layouts = {"A": layout_of(found).distinct, "B": layout_of(wanted).distinct}
    except NoLayoutError:
        return finding
    first, second = layouts.values()
    if first is second and isinstance(found, TensorType):
        note = "Both put every element in the same place, but Triton compares the attributes."
        return replace(finding, notes=(*finding.notes, note))
    element = _first_difference(first, second)
    if element is None:
        return finding
    places = {side: layout.holder(element) or {} for side, layout in layouts.items()}
    inputs = tuple(reversed(first.bases))
    rows = tuple(
        (f"encoding {side}", str(list(element)), *(str(place.get(name, "-")) for name in inputs))
        for side, place in places.items()
    )
    witness = {"element": list(element), "has_at": places["A"], "needs_at": places["B"]}
    return replace(
        finding,
        tables=(Table(("", "element", *inputs), rows),),
        grids=tuple(
            ownership_grid(layout, f"encoding {side}", element, _GRID_WINDOW)
            for side, layout in layouts.items()
        ),
        counterexample={**finding.counterexample, **witness},
    )


def _first_difference(first: LinearLayout, second: LinearLayout) -> Coordinates | None:
    """An element that the two layouts put in different places.

    An element's first holder is linear in its index, so trying each single bit is enough.
    """
    if first.shape != second.shape or first.bases.keys() != second.bases.keys():
        return None
    elements = (unflatten(index, first.shape) for index in identity(first.element_bits))
    return next((each for each in elements if first.holder(each) != second.holder(each)), None)


@rule("type-mismatch")
def _mismatch(message: str, excerpts: tuple[Excerpt, ...]) -> Finding:
    """Each use of a value gets the shape and the element type that it needs.

    This is `encoding-conflict` for all of a type but its encoding. It also covers the number of
    values that a yield, a branch or a call hands over, the shapes of a dot, the arguments of a
    reduction's region, and the tensor that goes into or out of a buffer.

    Triton rejects such a module. Look for a pass that changed a value's type in place, or dropped a
    loop's argument, without updating all that is tied to it.
    """
    return Finding("type-mismatch", Verdict.REFUTED, message, excerpts)


def miscounted(module: Module, handover: Handover) -> Finding:
    op, _, given, wanted, becomes, line = handover
    labels = {line: f"one is needed for each {becomes.replace(' {}', '')}"}
    excerpts = [Excerpt.of(module.source, n, labels.get(n, "")) for n in {op.line: "", **labels}]
    return _mismatch(f"{op.name} has {len(given)} value(s) for {len(wanted)}", tuple(excerpts))


def missing_callee(module: Module, call: Op) -> Finding:
    excerpt = Excerpt.of(module.source, call.line, "no function of the module has this name")
    return _mismatch(f"the callee of {call.name} is not declared", (excerpt,))
