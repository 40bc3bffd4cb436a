"""`layoutcheck layout`."""

from __future__ import annotations

import json
import re
import sys
from functools import partial

import click

from verifier.commands.alias_files import aliases_in
from verifier.commands.pasted import Paste, lines_of, pieces_of
from verifier.core.errors import InputError
from verifier.core.findings import Verdict
from verifier.encodings import NoLayoutError, UnknownEncodingError
from verifier.encodings.layout import Location
from verifier.grammar import parse_attribute
from verifier.grammar.logs.stored import STANDARD_INPUT
from verifier.ir.types import Shape
from verifier.reports import layouts
from verifier.reports.screen import show, show_error
from verifier.reports.spans import wrapped
from verifier.tools.layout import Question, describe

_NUMBER = r"[0-9]{1,15}"


def _numbers(_: click.Context, __: click.Parameter, text: str | None) -> Shape | None:
    if text is None:
        return None
    numbers = re.split(r"\s*[x,\s]\s*", text.strip("[]() "))
    if not all(re.fullmatch(_NUMBER, number) for number in numbers):
        raise click.BadParameter("give one number for each dimension, as in 4,8 or 4x8")
    return tuple(map(int, numbers))


def _location(_: click.Context, __: click.Parameter, text: str | None) -> Location | None:
    if text is None:
        return None
    pairs = [re.fullmatch(rf"\s*([a-z]+)\s*[= ]\s*({_NUMBER})\s*", p) for p in text.split(",")]
    location = {pair[1]: int(pair[2]) for pair in pairs if pair}
    if len(location) != len(pairs):
        raise click.BadParameter("give each input once, as in warp=1,lane=5,register=2")
    return location


@click.command("layout")
@click.argument("type_text", metavar="TYPE")
@click.option(
    "--aliases",
    metavar="FILE[:LINE]",
    help="Take aliases such as #blocked from this module or log.",
)
@click.option("--element", metavar="I,J", callback=_numbers, help="Say who holds this element.")
@click.option(
    "--at",
    metavar="warp=1,lane=5",
    callback=_location,
    help="Say what is held there; the rest is 0.",
)
@click.option(
    "--reshape",
    metavar="SHAPE",
    callback=_numbers,
    help="Infer the encoding for a shape such as 4x8.",
)
@click.option("--allow-reorder", is_flag=True, help="Keep the hint if it only renumbers elements.")
@click.option("--hint", metavar="ENCODING", help="The encoding that the reshape's result has now.")
@click.option(
    "--format",
    "format_",
    type=click.Choice(["text", "json"]),
    default="text",
    help="JSON has one line for each type.",
)
def command(
    type_text: str,
    aliases: str | None,
    element: Shape | None,
    at: Location | None,
    reshape: Shape | None,
    allow_reorder: bool,
    hint: str | None,
    format_: str,
) -> None:
    """Show which thread or address holds each element of TYPE.

    TYPE is a tensor, a memdesc, a tensor descriptor or `SHAPE in ENCODING`, with any alias
    definitions before it. An encoding is spelt as in MLIR, as `explain` prints it, or as in Gluon.
    With -, each line of standard input is a type or an alias definition.

    \b
    layoutcheck layout '16x16 in blocked<[1,4], [8,4], [2,1], order=[1,0]>'
    layoutcheck layout '16x16 in gl.BlockedLayout([1, 4], [8, 4], [2, 1], [1, 0])'
    layoutcheck layout 'tensor<16x16xf32, #mma>' --aliases k.ttgir
    layoutcheck layout 'tensor<16x16xf32, #mma>' --aliases k.ttgir --element 9,3
    layoutcheck layout 'tensor<16x16xf32, #mma>' --aliases k.ttgir --reshape 256
    """
    if element is not None and at is not None:
        raise click.UsageError("give --element or --at, not both")
    if reshape is None and (allow_reorder or hint is not None):
        raise click.UsageError("--allow-reorder and --hint need --reshape")
    paste, remark = (Paste(), None) if aliases is None else aliases_in(aliases)
    if remark:
        show(partial(wrapped, ("note: ", "bold"), remark), stderr=True)
    question = Question(element, at, reshape, allow_reorder)
    is_stream = type_text == STANDARD_INPUT
    verdicts: list[Verdict] = []
    for line, text in paste.types(lines_of(STANDARD_INPUT) if is_stream else pieces_of(type_text)):
        if verdicts and format_ == "text":
            show(lambda _: [[]])
        place = f"line {line}: " if is_stream else ""
        verdicts.append(_answer(text, paste, question, hint, format_, place))
    if not verdicts:
        raise InputError(
            "no type was given", help="give one such as tensor<8x8xf32, #ttg.blocked<{...}>>"
        )
    sys.exit(next(verdict for verdict in Verdict if verdict in verdicts).exit_code)


def _answer(
    text: str, paste: Paste, question: Question, hint: str | None, format_: str, place: str
) -> Verdict:
    try:
        if hint is not None:
            question = question._replace(hint=paste.read(parse_attribute, hint))
        description = describe(paste.read_type(text), question)
    except (InputError, NoLayoutError) as error:
        if format_ == "json":
            click.echo(json.dumps({"error": str(error)}))
        else:
            show_error(f"{place}{error}", error.help if isinstance(error, InputError) else None)
        return Verdict.UNKNOWN if isinstance(error, UnknownEncodingError) else Verdict.ERROR
    if format_ == "json":
        click.echo(json.dumps(layouts.as_json(description)))
    else:
        show(partial(layouts.as_lines, description))
    return layouts.verdict_of(description)
