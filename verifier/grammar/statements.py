"""From the skeleton of a statement to what it says, doing the work once for each distinct one."""

from __future__ import annotations

from copy import copy
from typing import Any

from verifier.core import limits
from verifier.core.caches import remembered
from verifier.core.errors import InputError, LimitError
from verifier.grammar import syntax
from verifier.grammar.forms import OpReading, reading_of
from verifier.grammar.number_types import number_marks, with_number_types
from verifier.grammar.outline import HOLE, NAME, without_locations
from verifier.grammar.tokens import Tokens
from verifier.grammar.values import Aliases, fill
from verifier.ir.attributes import spell
from verifier.ir.module import Form
from verifier.ir.types import Type
from verifier.ops.signature import TypeHole
from verifier.ops.spec import SPECS, canonical_name

_TYPE_HOLES = [TypeHole(position, "") for position in range(64)]
_MOST_LINES = 20_000  # all TTIR shares one set of aliases, however long the log is


class Statement:
    """A statement without its value names, of which it has `names`.

    `results` gives the size of each group of results. `reading` is there for an op with no regions.
    `form` is there if, besides, its names are at most one result and then its operands in order.
    """

    __slots__ = (
        "clause",
        "depth_change",
        "form",
        "head",
        "is_generic",
        "kind",
        "names",
        "number_marks",
        "opens",
        "reading",
        "result_type",
        "results",
    )

    def __init__(
        self, tree: syntax.Tree, head: str, results: tuple[int, ...], clause: list[Any], names: int
    ) -> None:
        self.kind, self.opens, self.is_generic = tree.kind, tree.opens, tree.head == HOLE
        self.head, self.results, self.clause, self.names = head, results, clause, names
        self.depth_change = tree.opens - (tree.kind == "closing")
        self.reading: OpReading | None = None
        self.form: Form | None = None
        self.result_type: Type | None = None
        self.number_marks: tuple[str, ...] = ()

    def with_types(self, holes: tuple[Any, ...]) -> Statement:
        """A statement that was read with `TypeHole`s, for the types that stand in them."""
        assert self.reading is not None
        old = self.reading.form
        operands = tuple([t.filled(holes) if type(t) is TypeHole else t for t in old.operand_types])
        results = tuple([t.filled(holes) if type(t) is TypeHole else t for t in old.result_types])
        form = Form(old.name, old.spec, old.attributes, operands, results, old.roles)
        filled = Statement(_PLAIN, self.head, self.results, [], self.names)
        filled.reading = OpReading(form, *self.reading[1:])
        if self.form is not None:
            filled.form, filled.result_type = form, results[0] if results else None
        return filled


class MiscountedNamesError(InputError):
    """Also what becomes of a name that was cut out of a string."""


_PLAIN = syntax.Tree("op", "", [], [], False)
BLANK = Statement(_PLAIN._replace(kind="blank"), "", (), [], 0)


class Statements(dict[str, Statement]):
    """By line, under one set of aliases. A value's name is `NAME`."""

    def __init__(self, aliases: Aliases) -> None:
        self.aliases = aliases

    def __missing__(self, line: str) -> Statement:
        if len(line) > limits.LINE_CHARACTERS:
            raise LimitError(f"a line is past the limit of {limits.LINE_CHARACTERS:,} characters")
        text = line.replace(NAME, "%").strip()
        if "loc(" in text:
            text = without_locations(text)
        statement = _statement(*self.aliases.outline(text)) if text else BLANK
        may_be_unknown = statement.reading is None or not statement.reading.form.spec.known
        if may_be_unknown and (marks := number_marks(text)):
            statement = _marked(statement, marks)
        if statement.names != line.count(NAME):
            raise MiscountedNamesError("a '%' that does not start the name of a value")
        if len(self) > _MOST_LINES:
            self.clear()
            self.aliases.forget_uses()
        self[line] = statement
        return statement


@remembered(50_000)
def _statement(outline: str, holes: tuple[Any, ...]) -> Statement:
    if len(holes) <= len(_TYPE_HOLES) and outline[-1] != "{" and outline[0] not in "}^":
        general = [_TYPE_HOLES[n] if isinstance(h, Type) else h for n, h in enumerate(holes)]
        if template := _template(outline, tuple(general)):
            return template.with_types(holes)
    return _read(outline, holes)


@remembered(20_000)
def _marked(statement: Statement, marks: tuple[str, ...]) -> Statement:
    """A copy that tells apart the texts which differ only in the types of their numbers."""
    marked = copy(statement)
    marked.number_marks = marks
    if statement.reading is not None:
        form = with_number_types(statement.reading.form, marks)
        marked.reading, marked.form = statement.reading._replace(form=form), statement.form and form
    return marked


@remembered(20_000)
def _template(outline: str, holes: tuple[Any, ...]) -> Statement | None:
    """Ops that differ only in their types are read once, where no attribute holds those types."""
    try:
        statement = _read(outline, holes)
    except InputError:
        return None
    reading = statement.reading
    if reading is None or statement.is_generic or reading.form.spec.has_regions:
        return None
    return (
        None if TypeHole.SPELLING in spell(tuple(reading.form.attributes.values())) else statement
    )


def _read(outline: str, holes: tuple[Any, ...]) -> Statement:
    tree: syntax.Tree = syntax.parse(outline, "statement")
    filling = iter(holes)
    sizes = tuple([next(filling) if is_group else 1 for is_group in tree.results])
    if not all(type(size) is int and 0 < size <= limits.RESULTS_OF_ONE_OP for size in sizes):
        raise InputError(f"an op may have from 1 to {limits.RESULTS_OF_ONE_OP:,} results")
    head = next(filling) if tree.head == HOLE else tree.head
    is_name = type(head) is str and (tree.head == HOLE or "." in canonical_name(head))
    if tree.kind == "op" and not is_name:
        raise InputError(f"expected an op, found `{head}`")
    statement = Statement(tree, head, sizes, fill(tree.clause, filling), outline.count("%"))
    if swallowed := next((w for w in tree.clause if type(w) is str and w in SPECS), None):
        raise InputError(f"unexpected `{swallowed}` within another op")
    if tree.kind == "op" and not tree.opens:
        statement.reading = reading = whole_reading((statement,))
        form, results = reading.form, len(reading.form.result_types)
        is_in_order = reading.operands == tuple(range(results, statement.names))
        is_plain = results < 2 and not reading.successors and not form.spec.has_regions
        if is_plain and is_in_order and sizes == (1,) * results:
            statement.form, statement.result_type = form, next(iter(form.result_types), None)
    return statement


@remembered(20_000)
def whole_reading(parts: tuple[Statement, ...]) -> OpReading:
    """The reading of an op, from its head and the text after each of its regions."""
    head = parts[0]
    text = Tokens(first_name=len(head.results))
    for part in parts:
        text.add_clause(part.clause, part.opens)
    reading = reading_of(head.head, head.is_generic, text, sum(head.results))
    marks = [mark for part in parts for mark in part.number_marks]
    if marks and not reading.form.spec.known:
        return reading._replace(form=with_number_types(reading.form, marks))
    return reading
