"""The functions that an op may run though no term follows it into them."""

from __future__ import annotations

from verifier.ir.attributes import spell
from verifier.ir.module import Module
from verifier.ops.attributes import significant
from verifier.ops.functions import SIGNATURE
from verifier.ops.meanings.control_flow import Call


def named_among(module: Module, functions: set[str]) -> set[str]:
    """Those of the functions that an opaque call, a library call or assembly may name."""
    named = set()
    for form in module.forms if functions else ():
        is_call = isinstance(form.meaning, Call)
        if is_call or form.spec.may_be_pure or not form.spec.known:
            attributes = significant(form, *SIGNATURE)
            if not (is_call and [key for key, _ in attributes] == ["callee"]):
                text = " ".join(spell(value) for _, value in attributes)
                named |= {name for name in functions if name in text}
    return named
