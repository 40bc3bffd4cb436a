"""Shrinks a kernel's Python while it still goes wrong for the same cause."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from verifier.driver.options import Options, Selection
from verifier.tools.hunt.compiling import Triton
from verifier.tools.hunt.kernels import Kernel, Statement, words_in
from verifier.tools.hunt.trials import Cause, Kind, try_kernel

Block = tuple[Statement, ...]
_SECONDS, _SECONDS_IF_KNOWN = 30, 8  # of CPU time for one kernel
_MOST_PROBES = 8
_SECONDS_OF_A_HANG = 1
_VARIABLE = re.compile(r"[a-z]+\d+")
_ASSIGNED = re.compile(r"^(?:for )?(\w+) (?:=|in) ", re.MULTILINE)


def shrink(
    triton: Triton, kernel: Kernel, cause: Cause, options: Options
) -> tuple[Kernel, str, float]:
    """The smallest kernel that was reached, its log, and the CPU time spent.

    The log is empty if the kernel itself no longer shows the cause.
    """
    narrow = replace(options, passes=Selection((cause.pass_name,))) if cause.pass_name else options
    quick = triton._replace(seconds=_SECONDS_OF_A_HANG) if cause.kind is Kind.HANG else triton
    tried, seconds, smallest, place = {(kernel.source, kernel.options)}, 0.0, kernel, 0
    while seconds < (_SECONDS_IF_KNOWN if cause.known_bug else _SECONDS):
        # Going on from the last success saves trying the same hopeless edits first each time.
        edits = list(enumerate(smaller_kernels(smallest)))
        edits = [
            e for e in edits[place:] + edits[:place] if (e[1].source, e[1].options) not in tried
        ]
        if not edits:
            break
        place, candidate = edits[0]
        tried.add((candidate.source, candidate.options))
        trial = try_kernel(quick, candidate, narrow)
        seconds += trial.seconds
        if cause.key in {each.key for each in trial.causes}:
            smallest = candidate
    for candidate in dict.fromkeys([smallest, kernel]):
        trial = try_kernel(triton, candidate, options)
        seconds += trial.seconds
        if cause.key in {each.key for each in trial.causes}:
            return candidate, trial.log, seconds
    return kernel, "", seconds


def smaller_kernels(kernel: Kernel) -> Iterator[Kernel]:
    """Each is one edit away, and has no variable that is dead or undefined."""
    statements = [inner for statement in kernel.body for inner in statement.walk()]
    is_probed = any(s.text == other.probe for s in statements for other in statements)
    for edited in chain(
        () if is_probed else _probed(kernel.body), _edits(kernel.body), _inlined(kernel.body)
    ):
        body = _without_dead_code(edited)
        if body and _is_bound(
            body, {name for name, _ in kernel.definitions} | {p.name for p in kernel.declared}
        ):
            yield kernel._replace(body=body)
    for option in kernel.options:
        if not (
            kernel.is_gluon and option[0] in ("num_warps", "num_ctas")
        ):  # its layouts need them
            yield kernel._replace(options=tuple(each for each in kernel.options if each != option))


def _probed(block: Block) -> Iterator[Block]:
    """The kernel up to a value, which is stored. Few values are tried, since most show nothing."""
    places = [n for n, statement in enumerate(block[:-2]) if statement.probe and statement.simpler]
    for n in places[:: len(places) // _MOST_PROBES + 1]:
        yield (*block[: n + 1], Statement(block[n].probe))


def _inlined(block: Block) -> Iterator[Block]:
    """Without a variable that is only another name for one that is assigned once."""
    statements = [inner for statement in block for inner in statement.walk()]
    assignments = Counter(name for s in statements for name in _ASSIGNED.findall(s.text))
    for statement in statements:
        copy = re.fullmatch(r"(\w+) = (\w+)", statement.text)
        if copy and assignments[copy[1]] == assignments[copy[2]] == 1:
            yield _renamed(block, statement, copy[1], copy[2])


def _renamed(block: Block, dropped: Statement, old: str, new: str) -> Block:
    def rename(text: str) -> str:
        return re.sub(rf"\b{old}\b", new, text)

    return tuple(
        Statement(
            rename(s.text),
            s.target,
            tuple(map(rename, s.simpler)),
            _renamed(s.body, dropped, old, new),
            _renamed(s.orelse, dropped, old, new),
            s.probe,
        )
        for s in block
        if s is not dropped
    )


def _edits(block: Block) -> Iterator[Block]:
    """From the last statement up, since an edit there kills the most."""
    for n, statement in reversed(list(enumerate(block))):
        for replacement in _replacements(statement):
            yield (*block[:n], *replacement, *block[n + 1 :])


def _replacements(statement: Statement) -> Iterator[Block]:
    if not statement.text.endswith("+= 1"):  # the step of a `while`
        yield ()
    if statement.text.startswith("if ") and statement.body[:1] != (Statement("return"),):
        yield from (statement.body, statement.orelse, (statement._replace(orelse=()),))
    if counter := re.match(r"for (\w+) ", statement.text):
        yield (Statement(f"{counter[1]} = 1", counter[1]), *statement.body)
    for n, text in enumerate(statement.simpler):
        yield (statement._replace(text=text, simpler=statement.simpler[:n]),)
    yield from ((statement._replace(body=body),) for body in _edits(statement.body))
    yield from ((statement._replace(orelse=orelse),) for orelse in _edits(statement.orelse))


def _without_dead_code(body: Block) -> Block:
    statements = [inner for statement in body for inner in statement.walk()]
    live: set[str] = {""}
    while live != (more := live | words_in(s.text for s in statements if s.target in live)):
        live = more

    def kept(block: Block) -> Block:
        pruned = (s._replace(body=kept(s.body), orelse=kept(s.orelse)) for s in block)
        return tuple(
            s for s in pruned if s.target in live and (s.body or s.orelse or s.text[-1] != ":")
        )

    return body if (smaller := kept(body)) == body else _without_dead_code(smaller)


def _is_bound(block: Block, outer: set[str]) -> bool:
    """Whether each variable is assigned above its uses, in a block that is still open."""
    bound = set(outer)
    for statement in block:
        assigned = set(_ASSIGNED.findall(statement.text))
        is_plain = len(assigned) == 1 and "\n" not in statement.text and not statement.body
        used = words_in([statement.text.partition(" = ")[2] if is_plain else statement.text])
        unbound = used - bound - (set() if is_plain else assigned)
        if any(
            _VARIABLE.fullmatch(word)
            and f".{word}" not in statement.text
            and f"'{word}'" not in statement.text
            for word in unbound
        ):
            return False
        if not all(
            _is_bound(inner, bound | assigned) for inner in (statement.body, statement.orelse)
        ):
            return False
        bound |= set() if statement.body else assigned
    return True
