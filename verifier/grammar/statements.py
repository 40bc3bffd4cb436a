"""From a line of text to a statement, doing the work once for each distinct line and form."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from verifier import limits
from verifier.errors import InputError, LimitError
from verifier.grammar import syntax
from verifier.grammar.forms import Layout, layout_of
from verifier.grammar.outline import HOLE, skeleton
from verifier.grammar.tokens import Tokens
from verifier.grammar.values import Aliases, fill
from verifier.ir.module import Form
from verifier.ir.types import Type
from verifier.ops.spec import canonical_name


@dataclass(eq=False, slots=True)
class Piece:
    """A statement without its names. `results` gives the size of each group of results."""

    kind: str
    head: str
    is_generic: bool
    results: tuple[int, ...]
    clause: list[Any]
    opens: bool
    whole: Layout | None = None  # for an op that has no regions


@dataclass(eq=False, slots=True)
class Statement:
    """`form`, `operands` and `results` are ready for a plain op, with no region or successor."""

    piece: Piece
    names: list[str]
    depth_change: int = 0
    form: Form | None = None
    operands: Sequence[str] = ()
    results: Sequence[tuple[str, Type]] = ()


BLANK = Statement(Piece("blank", "", False, (), [], False), [])


class Statements(dict[str, Statement]):
    """The statement that each line is, under one set of aliases."""

    def __init__(self, aliases: Aliases) -> None:
        self.aliases = aliases
        self._pieces: dict[str, Piece] = {"": BLANK.piece}

    def __missing__(self, line: str) -> Statement:
        if len(line) > limits.LINE_CHARACTERS:
            raise LimitError(f"a line is past the limit of {limits.LINE_CHARACTERS:,} characters")
        text, names = _skeleton(line)
        piece = self._pieces.get(text)
        if piece is None:
            piece = self._pieces[text] = _piece(*self.aliases.outline(text))
        layout = piece.whole
        if layout is None or layout.successors:
            statement = Statement(piece, names, piece.opens - (piece.kind == "closing"))
        else:
            form = layout.form
            operands = [names[index] for index in layout.operands]
            if piece.results == (1,):
                results = [(names[0], form.result_types[0])]
            else:
                results = named_results(piece, names, form)
            statement = Statement(piece, names, 0, form, operands, results)
        self[line] = statement
        return statement


@lru_cache(maxsize=50_000)
def _skeleton(line: str) -> tuple[str, list[str]]:
    text, names = skeleton(line)
    # `%x` and `%x#0` are one value.
    return text, [name.removesuffix("#0") for name in names] if "#0" in line else names


def named_results(piece: Piece, names: list[str], form: Form) -> list[tuple[str, Type]]:
    """Unnamed results get the empty name, which nothing can use."""
    spelt = [
        f"{name}#{n}" if n else name
        for name, size in zip(names, piece.results, strict=False)
        for n in range(size)
    ]
    return list(zip(spelt or [""] * len(form.result_types), form.result_types, strict=True))


@lru_cache(maxsize=50_000)
def _piece(outline: str, holes: tuple[Any, ...]) -> Piece:
    tree: syntax.Tree = syntax.parse(outline, "statement")
    filling = iter(holes)
    sizes = tuple([next(filling) if is_group else 1 for is_group in tree.results])
    if not all(type(size) is int and 0 < size <= limits.RESULTS_OF_ONE_OP for size in sizes):
        raise InputError(f"an op may have from 1 to {limits.RESULTS_OF_ONE_OP:,} results")
    head = next(filling) if tree.head == HOLE else tree.head
    if tree.kind == "op" and not (
        type(head) is str and (tree.head == HOLE or "." in canonical_name(head))
    ):
        raise InputError(f"expected an op, found `{head}`")
    piece = Piece(tree.kind, head, tree.head == HOLE, sizes, fill(tree.clause, filling), tree.opens)
    if tree.kind == "op" and not tree.opens:
        piece.whole = whole_layout((piece,))
    return piece


@lru_cache(maxsize=20_000)
def whole_layout(pieces: tuple[Piece, ...]) -> Layout:
    """The layout of an op, from its head and the text after each of its regions."""
    head = pieces[0]
    text = Tokens(first_name=len(head.results))
    for piece in pieces:
        text.add_clause(piece.clause, piece.opens)
    return layout_of(head.head, head.is_generic, text, sum(head.results))
