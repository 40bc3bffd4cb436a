"""What `layoutcheck explain` says of a module, laid out for a terminal."""

from __future__ import annotations

from verifier.core.findings import Table
from verifier.core.wording import counted
from verifier.reports.drawing import table_lines
from verifier.reports.explanation import Data
from verifier.reports.spans import Line, wrapped
from verifier.tools.explain.costs import Cost
from verifier.tools.explain.removal import Status

_ROWS = 10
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
    for conversion in conversions:
        found += [[], *_conversion(conversion, module, in_full, width)]
    if any(any(census["counts"].values()) for census in module["passes"]):
        found += [[], *_passes(module["passes"], in_full, width)]
    return [*found, []]


def _conversion(conversion: Data, module: Data, in_full: bool, width: int) -> list[Line]:
    words, style = _COSTS[conversion["cost"]]
    headline = "{value} converts {source}, a {type}, from {from} to {to}".format(**conversion)
    found = wrapped((f"{words}: ", style), headline, width, "bold")
    python = f" ({_python(conversion)})" if conversion["python"] else ""
    found.append([("  --> ", "bold blue"), (f"{module['file']}:{conversion['line']}{python}", "")])
    found += wrapped(("  cost: ", "dim"), conversion["cost_reason"], width)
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
    for name in dict.fromkeys(shown):
        found += wrapped((f"  {name} = ", "dim"), module["encodings"][name]["short"], width)
    return found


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
