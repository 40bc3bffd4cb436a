"""The findings of the rules on register views: their messages, tables and pictures."""

from __future__ import annotations

from typing import Any, NamedTuple

from verifier.core.findings import Finding, Grid, Table, Verdict
from verifier.encodings import (
    describe_location,
    layout_of,
    ownership_grid,
    short_spelling,
)
from verifier.encodings.views import Fault, Misplaced, Place, Replicated, Unmatched
from verifier.ir.types import TensorType
from verifier.ops.register_view import RegisterView

_GRID_WINDOW = 32
_COLUMNS = ("block", "warp", "lane", "register")


class ViewOp(NamedTuple):
    """A view op, with the types of one operand and one result."""

    view: RegisterView
    source: TensorType
    result: TensorType

    @property
    def noun(self) -> str:
        return "this " + self.view.form.name.partition(".")[2]


class _Story(NamedTuple):
    kind: str
    message: str
    places: tuple[Place, ...]
    note: str


def undecided(op: ViewOp, reason: str) -> Finding:
    return Finding(
        op.view.rule,
        Verdict.UNKNOWN,
        f"{op.noun} could not be checked: {reason}",
        notes=_encodings(op),
        help="`layoutcheck layout TYPE` shows what is known of a type's layout",
    )


def valid_in_37(op: ViewOp) -> Finding:
    return Finding(
        op.view.rule,
        Verdict.PROVED,
        f"{op.noun} is proved assuming that Triton 3.7 or older wrote it",
        notes=("From 3.8 on this dot_op has another layout, and the op is wrong.", *_encodings(op)),
    )


def rejected(op: ViewOp, objection: str) -> Finding:
    return Finding(
        op.view.rule,
        Verdict.REFUTED,
        objection,
        notes=("No element would change thread, but Triton rejects the op.", *_encodings(op)),
        help=_help(op),
        counterexample={"kind": "spelling", "source": str(op.source), "result": str(op.result)},
    )


def refutation(op: ViewOp, fault: Fault) -> Finding:
    match fault:
        case Misplaced():
            story = _misplaced(op, fault)
        case Unmatched():
            story = _unmatched(op, fault)
        case Replicated():
            story = _replicated(op, fault)
    places = sorted(story.places, key=lambda place: place.side != "source")
    rows = tuple(
        (place.tensor, str(list(place.element)), *(str(place.location[name]) for name in _COLUMNS))
        for place in places
    )
    return Finding(
        op.view.rule,
        Verdict.REFUTED,
        story.message,
        tables=(Table(("", "element", *_COLUMNS), rows),),
        grids=(_grid("source", op.source, places), _grid("result", op.result, places)),
        notes=(story.note, *_encodings(op)),
        help=_help(op),
        counterexample={"kind": story.kind, "places": [_as_json(place) for place in places]},
    )


def _misplaced(op: ViewOp, fault: Misplaced) -> _Story:
    wanted, found, actual = fault.wanted, fault.found, fault.actual
    places = (wanted, actual) if actual else (wanted,)
    if not fault.across_threads:
        assert found is not None
        note = (
            f"The thread holds both, but pairs {_name(wanted)} with register "
            f"{found.location['register']}, which holds {_name(found)}."
        )
        message = f"{op.noun} takes an element from the wrong register"
        return _Story("within-thread", message, places, note)
    thread = describe_location({name: wanted.location[name] for name in ("lane", "warp", "block")})
    other = _name(actual) if actual else "the element that goes with it"
    note = f"The thread at {thread} holds {_name(wanted)}, but not {other}."
    message = f"{op.noun} needs an element from another thread"
    return _Story("across-threads", message, places, note)


def _unmatched(op: ViewOp, fault: Unmatched) -> _Story:
    name, extra = fault.input, fault.extra
    counts = dict(zip((extra.side, fault.other), fault.counts, strict=True))
    unit = "distinct registers in a thread" if name == "register" else f"{name}s"
    message = f"{op.noun} goes from {counts['source']} to {counts['result']} {unit}"
    note = f"{_name(extra)} is in {name} {fault.counts[1]}, which the {fault.other} does not have."
    return _Story(f"{name}-count", message, (extra,), note)


def _replicated(op: ViewOp, fault: Replicated) -> _Story:
    same, (first, second) = fault.same[0], fault.different
    if same.side == "source":
        message = f"{op.noun} doubles some elements and loses others"
        outcome = f"so it becomes both {_name(first)} and {_name(second)}"
    else:
        message = f"{op.noun} gives different values to the copies of one element"
        outcome = f"but one gets {_name(first)} and the other {_name(second)}"
    note = f"Two locations hold {_name(same)}, {outcome}."
    return _Story("replication", message, (*fault.same, *fault.different), note)


def _name(place: Place) -> str:
    return f"{place.tensor} {list(place.element)}"


def _as_json(place: Place) -> dict[str, Any]:
    return {
        "side": place.side,
        "tensor": place.tensor,
        "element": list(place.element),
        **place.location,
    }


def _grid(side: str, type_: TensorType, places: list[Place]) -> Grid:
    marked = next((place.element for place in places if place.side == side), None)
    return ownership_grid(layout_of(type_).distinct, f"{side} {type_.erased}", marked, _GRID_WINDOW)


def _encodings(op: ViewOp) -> tuple[str, ...]:
    return (
        f"source: {short_spelling(op.source.encoding)}",
        f"result: {short_spelling(op.result.encoding)}",
    )


def _help(op: ViewOp) -> str | None:
    if not op.source.shape or not op.result.shape:
        return None  # Triton has no encoding that spreads rank 0 over threads
    return op.view.advice(op.source, op.result)
