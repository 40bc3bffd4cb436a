"""What `layoutcheck explain` says of a module, laid out for a terminal."""

from __future__ import annotations

import os

from verifier.core.findings import Table
from verifier.core.wording import counted
from verifier.reports.drawing import table_lines
from verifier.reports.explanation import Data
from verifier.reports.spans import Line, wrapped
from verifier.tools.explain.costs import Cost
from verifier.tools.explain.removal import Status
from verifier.tools.explain.traffic import Basis

_ROWS = 10
_ESTIMATED = "estimated from the layouts, for plain accesses; matrix instructions may do better"
_COSTS = {
    Cost.FREE: ("free", "bold green"),
    Cost.REGISTER_MOVES: ("register moves", "bold green"),
    Cost.WARP_SHUFFLES: ("warp shuffles", "bold yellow"),
    Cost.SHARED_MEMORY: ("shared memory", "bold red"),
    Cost.ACROSS_CTAS: ("across CTAs", "bold red"),
    Cost.UNKNOWN: ("unknown cost", "bold magenta"),
}
_STATUSES = {
    Status.REMOVABLE: ("removable", "green"),
    Status.CONFLICT: ("conflict", "yellow"),
    Status.BLOCKED: ("blocked", "yellow"),
    Status.UNKNOWN: ("undecided", "magenta"),
}


def lines(module: Data, in_full: bool, width: int) -> list[Line]:
    conversions = module["conversions"]
    classes = ", ".join(f"{n} {_COSTS[cost][0]}" for cost, n in module["counts"].items() if n)
    total = (
        f"{counted(len(conversions), 'conversion')} ({classes})" if classes else "no conversions"
    )
    kernel = "".join(f" @{name}" for name in module["functions"][:1])
    found = wrapped(("", ""), f"{module['file']}:{module['line']}{kernel}: {total}", width, "bold")
    if module["shared_bytes"] is not None:
        found.append([(f"it takes {counted(module['shared_bytes'], 'byte')} of shared memory", "")])
    found += wrapped(("", ""), _where_numbers_are_from(module), width, "dim")
    listed = [c for c in _by_rank(conversions) if in_full or c["cost"] != Cost.FREE]
    described = len(listed) if in_full else _ROWS
    for conversion in listed[:described]:
        found += [[], *_conversion(conversion, module, in_full, width)]
    if listed[described:]:
        found += [[], *_cheaper(listed[described:], width)]
    if folded := len(conversions) - len(listed):
        found += [[], [(f"{counted(folded, 'free conversion')}, which --all shows", "dim")]]
    if module["accesses"]:
        found += [[], *_accesses(module, in_full, width)]
    if any(any(census["counts"].values()) for census in module["passes"]):
        found += [[], *_passes(module["passes"], in_full, width)]
    return [*found, []]


def _by_rank(items: list[Data]) -> list[Data]:
    return sorted(items, key=lambda item: item["rank"])


def _where_numbers_are_from(module: Data) -> str:
    if not module["accesses"] and all(c["cost"] == Cost.FREE for c in module["conversions"]):
        return ""
    if module["lowered_line"]:
        return (
            f"counts are for one run of an op, from the lowered code on line"
            f" {module['lowered_line']}, with {module['banks']} banks"
        )
    return (
        "the input has no lowered code, so counts are estimates and conversions have no bank"
        " conflicts counted; a whole log of MLIR_ENABLE_DUMP=1 has it"
    )


def _conversion(conversion: Data, module: Data, in_full: bool, width: int) -> list[Line]:
    words, style = _COSTS[conversion["cost"]]
    headline = "{value} converts {source}, a {type}, from {from} to {to}".format(**conversion)
    if depth := conversion["loop_depth"]:
        headline += f", in {counted(depth, 'loop')}"
    found = wrapped((f"{conversion['rank']}. {words}: ", style), headline, width, "bold")
    python = f" ({_python(conversion)})" if conversion["python"] else ""
    found.append([("  --> ", "bold blue"), (f"{module['file']}:{conversion['line']}{python}", "")])
    found += wrapped(("  cost: ", "dim"), conversion["cost_reason"], width)
    if conversion["traffic"] and not Cost(conversion["cost"]).stays_in_thread:
        found += _counts(conversion["traffic"], bool(module["lowered_line"]), width)
    removal = conversion["rematerialisation"]
    words, style = _STATUSES[removal["status"]]
    found += wrapped((f"  {words}: ", style), removal["message"], width)
    found += wrapped(("  note: ", "dim"), removal["note"] or "", width)
    if removal["assignment"]:
        rows, columns = removal["assignment"], ["action", "value", "encoding"]
    else:  # the first step is the conversion itself
        rows, columns = removal["steps"][1:], ["wants", "encoding"]
    hidden = 0 if in_full else max(len(rows) - _ROWS, 0)
    # A reason is at its end, and an assignment matters most next to the conversion.
    rows = rows[: len(rows) - hidden] if removal["assignment"] else rows[hidden:]
    if rows:
        cells = [(str(r["line"]), r["op"], *(r[key] for key in columns), _python(r)) for r in rows]
        table = Table(("line", "op", *columns, "source" * any(c[-1] for c in cells)), tuple(cells))
        found += [[("    ", ""), *line] for line in table_lines(table, width - 4)]
    if hidden:
        found.append([(f"    and {counted(hidden, 'more row')}, which --all shows", "dim")])
    shown = [conversion["from"], conversion["to"], *(row["encoding"] for row in rows)]
    return found + _encodings(shown, module, width)


def _encodings(names: list[str], module: Data, width: int) -> list[Line]:
    return [
        line
        for name in dict.fromkeys(names)
        for line in wrapped((f"  {name} = ", "dim"), module["encodings"][name]["short"], width)
    ]


def _counts(traffic: Data, is_lowered: bool, width: int) -> list[Line]:
    is_estimate = _is_estimate(traffic)
    why = "; its lowered code is not proved right" * (is_lowered and is_estimate)
    lead = "  estimate: " if is_estimate else "  counts: "
    found = wrapped((lead, "dim"), _traffic(traffic) + why, width)
    for name in ("stores", "loads"):
        if side := traffic[name]:
            text, style = f"{_instructions(side)}, no bank conflicts", ""
            if side["ways"] > 1:
                text, style = f"{_instructions(side)}, {side['ways']}-way bank conflicts", "yellow"
                text += f": {side['rounds']:,} rounds for {side['fewest_rounds']:,}"
            found += wrapped((f"  {name}: ", "dim"), text, width, style)
    return found


def _is_estimate(traffic: Data) -> bool:
    return bool(traffic["basis"] == Basis.ESTIMATE)


def _traffic(traffic: Data) -> str:
    parts = [
        f"{counted(traffic['shared_bytes'], 'byte')} of shared memory",
        counted(traffic["barriers"], "barrier"),
        *[counted(traffic["warp_barriers"], "warp barrier")] * bool(traffic["warp_barriers"]),
        counted(traffic["shuffles"], "shuffle"),
    ]
    return ", ".join(parts)


def _cheaper(conversions: list[Data], width: int) -> list[Line]:
    """A row for each conversion that is not described in full."""
    rows = []
    for each in conversions:
        traffic, counts = each["traffic"], [""] * 3
        if traffic:
            keys = ("shared_bytes", "barriers", "shuffles")
            counts = ["~" * _is_estimate(traffic) + str(traffic[key]) for key in keys]
        place = each["rank"], each["line"], _COSTS[each["cost"]][0], each["loop_depth"]
        rows.append((*map(str, place), *counts, os.path.basename(_python(each))))
    header = ("rank", "line", "class", "loops", "bytes", "barriers", "shuffles")
    return _titled("cheaper conversions, which --all describes", header, rows, width)


def _titled(
    title: str, header: tuple[str, ...], rows: list[tuple[str, ...]], width: int
) -> list[Line]:
    """A table whose rows have one cell more than `header`: the Python line, if it is known."""
    table = Table((*header, "source" * any(row[-1] for row in rows)), tuple(rows))
    return [[(title, "bold")], *([("  ", ""), *line] for line in table_lines(table, width - 2))]


def _instructions(side: Data) -> str:
    each = "matrix" if side["is_matrix"] else f"{side['width']} B"
    return f"{side['instructions']} x {each}"


def _accesses(module: Data, in_full: bool, width: int) -> list[Line]:
    """The loads and stores of buffers, and the encodings of those that have conflicts."""
    shown = _by_rank(module["accesses"])[: None if in_full else _ROWS]
    rows, names = [], []
    for access in shown:
        traffic, counts = access["traffic"], ["?"] * 4
        if traffic:
            side, about = traffic[access["kind"] + "s"], "~" * _is_estimate(traffic)
            conflicts = f"{side['ways']}-way" if side["ways"] > 1 else "none"
            guessed = (_instructions(side), conflicts, side["rounds"])
            counts = [str(traffic["shared_bytes"]), *(f"{about}{each}" for each in guessed)]
        place = (str(access["line"]), access["op"], str(access["loop_depth"]))
        rows.append((*place, *counts, os.path.basename(_python(access))))
        if traffic and side["ways"] > 1:
            names.append((access["line"], access["encoding"], access["buffer_encoding"]))
    header = ("line", "op", "loops", "bytes", "accesses", "conflicts", "rounds")
    found = _titled("shared loads and stores", header, rows, width)
    if hidden := len(module["accesses"]) - len(shown):
        found.append([(f"  and {counted(hidden, 'more row')}, which --all shows", "dim")])
    if any(row[4].startswith("~") for row in rows):
        found += wrapped(("  ~ ", "dim"), _ESTIMATED, width, "dim")
    for line, tensor, buffer in names:
        found.append([(f"  line {line} has its tensor in {tensor} and its buffer in {buffer}", "")])
    return found + _encodings([name for _, *pair in names for name in pair], module, width)


def _python(place: Data) -> str:
    return "{file}:{line}".format(**place["python"]) if place["python"] else ""


def _passes(passes: list[Data], in_full: bool, width: int) -> list[Line]:
    costs = [cost for cost in Cost if any(census["counts"][cost] for census in passes)]
    shown = [
        census
        for census, previous in zip(passes, [None, *passes], strict=False)
        if in_full or previous is None or previous["counts"] != census["counts"]
    ]
    rows = [
        (
            c["pass"] or "(the start of the log)",
            str(c["line"]),
            *(str(c["counts"][k]) for k in costs),
        )
        for c in shown
    ]
    header = ("conversions after", "line", *(_COSTS[cost][0] for cost in costs))
    found = table_lines(Table(header, tuple(rows)), width)
    if quiet := len(passes) - len(shown):
        found.append([(f"{counted(quiet, 'other pass', 'other passes')} changed no count", "dim")])
    return found
