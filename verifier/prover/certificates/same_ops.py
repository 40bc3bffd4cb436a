"""The obligations of two modules that are the same op by op.

Each op is an unknown function of its operands, named by all else that it is. Values are numbered
in order on each side, and those of one number are claimed to be equal.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import zip_longest

from verifier.ir.module import Module
from verifier.prover.certificates.claims import ContradictionError, Script
from verifier.prover.certificates.discharge import SolverTask
from verifier.prover.same_code import Outline, outlines

_SORT = "(_ BitVec 64)"


def same_op_tasks(before: Module, after: Module) -> Iterator[SolverTask]:
    for number, (old, new) in enumerate(zip_longest(outlines(before), outlines(after))):
        if old is None or new is None:
            raise ContradictionError("one side has more ops than the other")
        yield SolverTask(
            f"op {number} of the after against its partner", _script(old, new), iter(())
        )


def _script(old: Outline, new: Outline) -> Script:
    values = list(dict.fromkeys((*old.operands, *new.operands)))
    lines, applied = [], []
    for n in range(len(values)):
        lines += [f"(declare-fun @{side}{n} () {_SORT})" for side in ("before", "after")]
    is_one_op = old.identity == new.identity and len(old.operands) == len(new.operands)
    for side, op, name in (
        ("before", old, "@op"),
        ("after", new, "@op" if is_one_op else "@other"),
    ):
        declaration = f"(declare-fun {name} ({' '.join([_SORT] * len(op.operands))}) {_SORT})"
        lines += [declaration] * (declaration not in lines)
        operands = " ".join(f"@{side}{values.index(value)}" for value in op.operands)
        applied.append(f"({name} {operands})" if operands else name)
    premises = "".join(f" (= @before{n} @after{n})" for n in range(len(values)))
    lines.append(f"(define-fun @wrong () Bool (and true{premises} (distinct {' '.join(applied)})))")
    return Script("\n".join(lines) + "\n", is_exact=True)
