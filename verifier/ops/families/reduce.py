"""Reductions, scans and histograms."""

from verifier.ir.module import Form
from verifier.ops.meanings import Histogram, Reduce, Scan
from verifier.ops.signature import operand, optional
from verifier.ops.spec import integer, op

# Stands for a missing axis. The op keeps its meaning, so that its region is still checked.
_NO_AXIS = 2**30


def _axis(form: Form) -> int:
    axis = integer(form, "axis")
    return _NO_AXIS if axis is None else axis


op(
    "tt.reduce",
    "inputs*:_ -> _*",
    meaning=lambda form: Reduce(_axis(form)),
    reads="axis",
    alike="inputs",
)
op(
    "tt.scan",
    "inputs*:T -> T*",
    meaning=lambda form: Scan(_axis(form), is_reversed=bool(form.attributes.get("reverse"))),
    alike="*",
    defaults={"reverse": False},
)
op(
    "tt.histogram",
    "source:T mask?:bool(T) -> R",
    "$source $mask? : T -> R",
    meaning=lambda form: Histogram(operand(form, "source"), optional(form, "mask")),
)
