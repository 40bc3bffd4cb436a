"""Loads, stores and atomics on global memory, through pointers or AMD's buffer ops."""

from collections.abc import Callable
from typing import Any

from verifier.ir.module import Form
from verifier.ir.types import Type
from verifier.ops.attributes import is_volatile
from verifier.ops.conduct import Conduct, Orders
from verifier.ops.meanings.on_memory import Exchange, Padding, Pointers, Read, Update, Write
from verifier.ops.scalars import SCALARS, ScalarOp
from verifier.ops.signature import operand, optional
from verifier.ops.spec import AS_IF_UNKNOWN, Effect, keywords, op

RMW_KINDS = keywords("and or xor add fadd max min umax umin exch", 1)
_ATOMIC_ENUMS = {
    "atomic_rmw_op": RMW_KINDS,
    "sem": keywords("relaxed acquire release acq_rel", 1),
    "scope": keywords("gpu cta sys", 1),
}
_ACCESS_DEFAULTS = {"boundaryCheck": (), "isVolatile": False}
_ON_INTEGERS = {
    "and": "andi",
    "or": "ori",
    "xor": "xori",
    "add": "addi",
    "max": "maxsi",
    "min": "minsi",
    "umax": "maxui",
    "umin": "minui",
}
_ON_FLOATS = {"add": "addf", "fadd": "addf", "max": "maxnumf", "min": "minnumf"}


def pointers(form: Form) -> Pointers:
    return Pointers(operand(form, "ptr"), optional(form, "offsets"), optional(form, "mask"))


def load(padding: Padding) -> Callable[[Form], Read]:
    """A read through pointers. Masked lanes get `padding` if the op has no `other`."""

    def meaning(form: Form) -> Read:
        other = optional(form, "other")
        return Read(pointers(form), padding if other is None else other, is_volatile(form))

    return meaning


def _store(form: Form) -> Write:
    return Write(pointers(form), operand(form, "value"))


def combiner(kind: str, element: Type) -> ScalarOp | None:
    """The scalar op of an atomic update, by the IR's keyword for it."""
    return SCALARS.get((_ON_FLOATS if element.is_float else _ON_INTEGERS).get(kind, ""))


def _read_modify_write(form: Form) -> Update | Exchange:
    kind, value = str(form.attributes.get("atomic_rmw_op")), operand(form, "value")
    if kind == "exch":
        return Exchange(pointers(form), value, expected=None)
    return Update(pointers(form), value, kind, combiner(kind, form.type_of("value").scalar))


def _compare_and_swap(form: Form) -> Exchange:
    return Exchange(pointers(form), operand(form, "value"), operand(form, "expected"))


op(
    "tt.load",
    "ptr:P mask?:bool(P) other?:val(P) -> val(P)",
    "$ptr $mask? $other? : P",
    meaning=load(Padding.POISON),
    effect=Effect.READS_GLOBAL,
    defaults=_ACCESS_DEFAULTS,
)
_STORE = "ptr:P value:val(P) mask?:bool(P) ->"
op(
    "tt.store",
    _STORE,
    "$ptr $value $mask? : P",
    meaning=_store,
    effect=Effect.WRITES_GLOBAL,
    defaults=_ACCESS_DEFAULTS,
)


def _atomic_barriers(form: Form) -> Conduct | None:
    """The barriers that the lowering puts round an atomic. AMD's buffer atomics get none."""
    return {
        "acquire": Conduct(after=Orders.ALL),
        "release": Conduct(before=Orders.ALL),
        "acq_rel": Conduct(before=Orders.ALL, after=Orders.ALL),
    }.get(form.attributes.get("sem", ""))


_ATOMIC: dict[str, Any] = {"effect": Effect.GLOBAL, "alike": "*", "enums": _ATOMIC_ENUMS}
op(
    "tt.atomic_rmw",
    "ptr:P value:val(P) mask?:bool(P) -> val(P)",
    "@atomic_rmw_op @sem @scope $ptr $value $mask? : FUNCTION",
    meaning=_read_modify_write,
    conduct=_atomic_barriers,
    **_ATOMIC,
)
op(
    "tt.atomic_cas",
    "ptr:P expected:val(P) value:val(P) mask?:bool(P) -> val(P)",
    "@sem @scope $ptr $expected $value $mask? : FUNCTION",
    meaning=_compare_and_swap,
    conduct=_atomic_barriers,
    **_ATOMIC,
)
op(
    "tt.atomic_load",
    "ptr:P mask?:bool(P) -> val(P)",
    "@sem @scope $ptr $mask? : FUNCTION",
    conduct=_atomic_barriers,
    **_ATOMIC,
)
op(
    "tt.atomic_store",
    _STORE,
    "@sem @scope $ptr $value $mask? : P",
    conduct=_atomic_barriers,
    **_ATOMIC,
)
op(
    "tt.atomic_poll",
    "ptr:P expected:T timeout?:i64 -> R",
    "@sem @scope $ptr $expected < timeout $timeout > : P T -> R",
    conduct=Conduct(after=Orders.ALL),
    **_ATOMIC,
)
MAKE_BLOCK_POINTER = op(
    "tt.make_tensor_ptr",
    "base:_ shape*:i64 strides*:i64 offsets*:i32 -> P",
    "$base [ $shape* ] [ $strides* ] [ $offsets* ] : P:pointer",
    segments=lambda types: (1, *[len(types) // 3] * 3),
)
ADVANCE = op("tt.advance", "ptr:P offsets*:i32 -> P", "$ptr [ $offsets* ] : P:pointer")

_STRIDE = "< stride = $stride >"
_TYPES = ": < P -> > T"
op(
    "amdg.buffer_load",
    "ptr:P offsets:i32(T) stride?:i32 mask?:bool(T) other?:T -> T",
    f"$ptr [ $offsets ] $mask? $other? {_STRIDE} {_TYPES}",
    meaning=load(Padding.ZERO),
    effect=Effect.READS_GLOBAL,
)
op(
    "amdg.buffer_store",
    "value:T ptr:P offsets:i32(T) stride?:i32 mask?:bool(T) ->",
    f"$value $ptr [ $offsets ] $mask? {_STRIDE} {_TYPES}",
    meaning=_store,
    effect=Effect.WRITES_GLOBAL,
)
op(
    "amdg.buffer_atomic_rmw",
    "ptr:P offsets:i32(T) value:T stride?:i32 mask?:bool(T) -> T",
    f"@atomic_rmw_op @sem @scope $value $ptr [ $offsets ] $mask? {_STRIDE} {_TYPES}",
    meaning=_read_modify_write,
    effect=Effect.GLOBAL,
    enums=_ATOMIC_ENUMS,
)
op(
    "amdg.buffer_atomic_cas",
    "ptr:P offsets:i32(T) expected:T value:T stride?:i32 -> T",
    f"@sem @scope $expected $value $ptr [ $offsets ] {_STRIDE} {_TYPES}",
    meaning=_compare_and_swap,
    effect=Effect.GLOBAL,
    enums=_ATOMIC_ENUMS,
)
op("amdg.masked_load masked_store", **AS_IF_UNKNOWN)
op("amdgpu.masked_load masked_store", **AS_IF_UNKNOWN)
