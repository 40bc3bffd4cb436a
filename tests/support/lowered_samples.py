"""Recorded lowerings, as compilers printed them or with one edit, and ways to edit them further."""

import json
import lzma
import re

from project import ROOT

CORPUS = ROOT / "corpus" / "lowering"
_ROWS = lzma.decompress((CORPUS / "recorded.jsonl.xz").read_bytes()).splitlines()
RECORDED = {row["name"]: row for row in map(json.loads, _ROWS)}
V = r"%[\w.]+"
AT = r"(loc\(#loc\d*\))"
_INSERT = re.compile(r"llvm\.insertvalue (%[\w.]+), %[\w.]+\[(\d+)\]")


def log_of(name):
    return RECORDED[name]["log"]


def with_edit(log, pattern, replacement, count=1):
    """The log with the first `count` matches in its lowered code replaced; 0 stands for all."""
    above, start, code = log.partition("llvm.func")
    edited, found = re.subn(pattern, replacement, code, count=count)
    assert found, pattern
    return above + start + edited


def constant(name, value, type_="i32"):
    return f"%{name} = llvm.mlir.constant({value} : {type_}) : {type_}\n"


def edited(name, *edits):
    """A recorded log after `with_edit` with each of these arguments."""
    log = log_of(name)
    for edit in edits:
        log = with_edit(log, *edit)
    return log


def with_registers_swapped(log):
    """Registers 0 and 1 of the last struct in which they differ; None if there is no such struct."""
    inserts = list(_INSERT.finditer(log))
    for first, second in zip(inserts[-2::-1], inserts[::-1], strict=False):
        if (first[2], second[2]) == ("0", "1") and first[1] != second[1]:
            (a, b), (c, d) = first.span(1), second.span(1)
            return log[:a] + log[c:d] + log[b:c] + log[a:b] + log[d:]
    return None
