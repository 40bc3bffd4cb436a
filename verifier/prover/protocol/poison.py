"""The integers of a control skeleton that may be poison, though a run has a number for them.

A run follows the poison of `ub.poison`, of a masked load and of a broken `nsw` through arithmetic
on scalars. It takes the result of any other op for some number.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from verifier.core.assumptions import NARROWEST_INDEX
from verifier.ir.module import Op, Value
from verifier.ops import scalars
from verifier.ops.attributes import may_contract, unread
from verifier.ops.meanings.control_flow import Identity, Yield
from verifier.ops.meanings.on_memory import DescriptorBlock, Exchange, Pointers, Read, Update
from verifier.ops.meanings.on_tensors import (
    AddPointer,
    Constant,
    Grid,
    Map,
    Poison,
    Range,
    Reduce,
    Reindex,
    Reorder,
    Scan,
    Select,
    Stack,
    scalar_of,
)
from verifier.prover.protocol.arithmetic import MODULAR
from verifier.prover.protocol.footprints import mask_of_poison
from verifier.prover.protocol.skeleton import Skeleton

_PASS_IT_ON = (
    (Constant | Grid | Range | Select | AddPointer)
    | (Identity | Reindex | Reorder | Stack)
    | (Reduce | Scan | Yield)
)
_NO_SIGNED_WRAP = (("overflow", ("nsw",)),)


def unseen_poison(skeleton: Skeleton, is_called: bool) -> set[Value]:
    """Those of the integers that the skeleton needs. A caller may pass poison, and a launch not."""
    program, needed = skeleton.program, {x for x in skeleton.needed if x.type.is_integer}
    # Each value is taken with whether a run follows it all the way to the integer in question.
    pending = [(value, True) for value in needed]
    seen, found = set(pending), []
    passed = program.function.regions[0][0].arguments if is_called else []
    users = defaultdict[tuple[Value, bool], list[tuple[Value, bool]]](list)
    for item in pending:
        value, is_followed = item
        sources: Iterable[Value] = program.sources.get(value, ())
        if value in passed:
            found.append(item)
        elif op := program.definitions.get(value):
            if not (is_followed and _is_seen(op)) and any(_makes(x, skeleton) for x in op.walk()):
                found.append(item)
                continue
            is_followed &= _is_arithmetic(op)
            sources = _inputs(op)
        for source in ((each, is_followed) for each in sources):
            users[source].append(item)
            pending += [source] * (source not in seen)
            seen.add(source)
    for item in found:
        found += users.pop(item, ())
    return {value for value, is_followed in found if is_followed}


def _is_arithmetic(op: Op) -> bool:
    are_integers = all(type_.is_integer for type_ in op.form.all_types)
    return are_integers and isinstance(op.form.meaning, Map | Select)


def _is_seen(op: Op) -> bool:
    """Whether a run knows when the op gives poison, or `no-index-overflow` rules that out."""
    if _is_arithmetic(op):
        is_wide = getattr(op.results[0].type, "width", 0) >= NARROWEST_INDEX
        return unread(op.form) == _NO_SIGNED_WRAP and is_wide and scalar_of(op.form) in MODULAR
    return isinstance(op.form.meaning, Poison) or mask_of_poison(op.form) is not None


def _inputs(op: Op) -> list[Value]:
    """What a read gives does not come from its address, on whose poison it is undefined."""
    if isinstance(op.form.meaning, Read | Update | Exchange):
        return op.operands_in("other") + op.operands_in("mask")
    return [value for inner in op.walk() for value in inner.operands]


def _makes(op: Op, skeleton: Skeleton) -> bool:
    """Whether the op may give poison on operands that are not."""
    match op.form.meaning:
        case Map(scalar):
            if scalar.defined and scalar not in scalars.DIVISIONS:
                amount = skeleton.program.definitions.get(op.operands[1])
                meaning = amount.form.meaning if amount else None
                bits = meaning.value if isinstance(meaning, Constant) else None
                if bits not in range(getattr(op.results[0].type.scalar, "width", 0)):
                    return True
            is_flagged = len(unread(op.form)) > may_contract(op.form)
            return is_flagged or scalar.name in ("fptosi", "fptoui")
        case Read(Pointers(mask=mask), other):
            return mask is not None and not isinstance(other, int)
        case Read(DescriptorBlock()):
            return False
        case Update(Pointers(mask=mask)) | Exchange(Pointers(mask=mask)):
            return mask is not None
    return not isinstance(op.form.meaning, _PASS_IT_ON)
