"""The single instructions that a scalar or elementwise op may become."""

from __future__ import annotations

import re

from verifier.ir.module import Op
from verifier.ir.types import PointerType
from verifier.ops import scalars
from verifier.ops.meanings.on_tensors import AddPointer, Map, Select, scalar_of
from verifier.rules.lowering.arithmetic import advance_name
from verifier.rules.lowering.integers import DIVISIONS
from verifier.rules.lowering.threads import bits_of, size_of
from verifier.targets.instructions.llvm import (
    ASSEMBLY,
    INSTRUCTION_OF,
    OTHER_INSTRUCTIONS,
    assembly_name,
)
from verifier.targets.instructions.spelling import HALF_FLOATS, unqualified

RESIZES = ("sext", "zext", "trunc")
# LLVM's own instructions. The name of an intrinsic, a call or assembly has other marks.
_OF_LLVM = re.compile(r"[a-z\d]+(?:\.sat|\.fpclass)?|(?:fcmp|pick|advance|field) .*")


def instruction_for(op: Op) -> str | None:
    """The name of the one instruction that an op is lowered to on every target, if there is one."""
    meaning = op.form.meaning
    if isinstance(meaning, Select):
        return "select"
    if isinstance(meaning, AddPointer):
        pointer = op.results[0].type.scalar
        if not isinstance(pointer, PointerType):
            return None
        return advance_name(size_of(pointer.pointee), bits_of(op.operands[1].type))
    if not isinstance(meaning, Map) or meaning.op.domain != "int":
        return None
    if meaning.op in scalars.INTEGER_PREDICATES.values():
        return meaning.op.name
    name = INSTRUCTION_OF.get(meaning.op.name)
    return (
        None
        if name in RESIZES and bits_of(op.operands[0].type) == bits_of(op.results[0].type)
        else name
    )


def usual_instruction(op: Op) -> str | None:
    """As `instruction_for`, but also for a float op, which some types and targets spell out."""
    scalar = scalar_of(op.form)
    if scalar in scalars.FLOAT_PREDICATES.values():
        return f"fcmp {next(n for n, p in scalars.FLOAT_PREDICATES.items() if p is scalar)}"
    return instruction_for(op) or INSTRUCTION_OF.get(scalar.name if scalar else "")


def foreign_name(op: Op) -> str | None:
    """The name of the instruction that runs the kernel's own assembly, or its library function."""
    attributes = op.form.attributes
    if not op.form.spec.may_be_pure:
        return None
    if "symbol" in attributes:
        return str(attributes["symbol"])
    code, constraints = str(attributes.get("asm_string")), str(attributes.get("constraints"))
    return assembly_name(code, constraints, has_effects=bool(op.form.effect))


def _own_qualifiers(op: Op) -> set[str]:
    own = set(HALF_FLOATS & {str(value.type.scalar) for value in (*op.operands, *op.results)})
    if isinstance(op.form.meaning, Map):
        flags, fast = op.form.meaning.flags, op.form.attributes.get("fastmath")
        given = {
            "nsw": flags.no_signed_wrap,
            "nuw": flags.no_unsigned_wrap,
            "exact": flags.is_exact,
            "nneg": flags.is_nonnegative,
        }
        own |= {name for name, is_given in given.items() if is_given}
        own |= set(fast) if isinstance(fast, tuple) else set()
    return own


def is_of_target(name: str) -> bool:
    """Whether an instruction is an intrinsic, a math function or assembly."""
    return not _OF_LLVM.fullmatch(unqualified(name)[0])


def keeps_bits(op: Op) -> bool:
    """Whether the result has the very bits of the operand."""
    scalar = scalar_of(op.form)
    is_cast = scalar and (scalar.domain == "bits" or INSTRUCTION_OF.get(scalar.name) in RESIZES)
    return bool(is_cast) and bits_of(op.operands[0].type) == bits_of(op.results[0].type)


def may_give_poison(op: Op, name: str) -> bool:
    """Whether the op's code may have this instruction, which is poison for some operands.

    It must stand for the op or for one in its region, or be a part of their spelt-out arithmetic.
    """
    inner = (one for one in op.walk() if scalar_of(one.form) and not keeps_bits(one))
    if unqualified(name)[0] in DIVISIONS:
        inner = (one for one in inner if scalar_of(one.form) in scalars.DIVISIONS)
    return any(not instruction_for(one) or may_stand_for(one, name) for one in inner)


def may_stand_for(op: Op, name: str) -> bool:
    """Whether an instruction on the op's very operands can be all its code."""
    if foreign := foreign_name(op):
        return name == foreign
    (plain, qualifiers), scalar = unqualified(name), scalar_of(op.form)
    if plain != ASSEMBLY and qualifiers and not qualifiers <= _own_qualifiers(op):
        return False
    if is_of_target(name) and not instruction_for(op):
        return True
    meaning = op.form.meaning
    if isinstance(meaning, Map) and meaning.flags.rounding != "nearest even" and plain != "fpext":
        return False
    if usual := usual_instruction(op):
        return plain == usual
    return not scalar or plain in (scalar.name, *OTHER_INSTRUCTIONS.get(scalar.name, ()))
