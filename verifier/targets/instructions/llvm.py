"""The LLVM dialect, and the ops of Triton's own that outlive the lowering."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace

from verifier.core.caches import remembered
from verifier.ops.instructions import (
    SHARED_SPACE,
    VOID,
    Access,
    Advance,
    Alias,
    Bitcast,
    Choose,
    Compute,
    GetField,
    GetLane,
    Hint,
    Immediate,
    Instruction,
    Integer,
    Invoke,
    Jump,
    Leave,
    LlvmType,
    PickLanes,
    Position,
    Promise,
    Resize,
    SetField,
    SetLane,
    Specialise,
    Stop,
    Unknown,
    Word,
)
from verifier.targets.instructions.spelling import Spelling, qualified, type_named
from verifier.targets.target import TARGETS

FUNCTION, RETURN = "llvm.func", "llvm.return"
GET_FIELD, SET_FIELD = "llvm.extractvalue", "llvm.insertvalue"
WIDEST_SHARED_ACCESS = 16
ASSEMBLY = "llvm.inline_asm"
CONSTANT = "llvm.mlir.constant"
I32 = LlvmType(32)
SHARED_MEMORY = "@global_smem"
LAUNCH_SIZED = re.compile(r" external .* : !llvm\.array<0 x i8>")
# AMD's own function that prints a failed assert. It has no effect that outlasts the stop.
ASSERT_HELPER = "__triton_assert_fail"
GLOBAL_SPACES = (0, 1)  # a generic pointer reaches global memory too

# The instruction that stands for a scalar op, where that is a single one on every target.
INSTRUCTION_OF = {
    **{f"{name}i": name for name in ("add", "sub", "mul", "and", "or", "xor", "shl")},
    **{f"{name}f": f"f{name}" for name in ("add", "sub", "mul", "neg")},
    **{f"{name}{sign}i": sign + name for name in ("max", "min", "div", "rem") for sign in "su"},
    **{f"{name}f": name for name in ("maxnum", "minnum", "maximum", "minimum")},
    "shrsi": "ashr",
    "shrui": "lshr",
    "extsi": "sext",
    "extui": "zext",
    "trunci": "trunc",
}

# The instructions that some targets have for a scalar op, under another name than the op's.
OTHER_INSTRUCTIONS = {
    **dict.fromkeys(("divf", "precise_divf"), ("fdiv",)),
    **dict.fromkeys(("extf", "truncf", "fp_to_fp"), ("fpext", "fptrunc")),
    "remf": ("frem",),
    "absf": ("fabs",),
    "absi": ("abs",),
    "powf": ("pow",),
    "fma": ("fmuladd",),
    "trunc": ("ftrunc",),
    "precise_sqrt": ("sqrt",),
    "bitcast": ("trunc", "zext"),
}

# The instruction that gives an op by its operand's sign bit: whether the mask is that bit alone.
ON_SIGN_BIT = {("absf", "and"): False, ("negf", "xor"): True}

EXCHANGE = "xchg"
_BITWISE = (EXCHANGE, "and", "or", "xor")
_ATOMICS = {
    "exch": EXCHANGE,
    "swap": EXCHANGE,
    "max": "smax",
    "min": "smin",
    "fmax": "maxnum",
    "fmin": "minnum",
}
_INTEGER = re.compile(
    r"llvm\.(add|sub|mul|[su]div|[su]rem|and|or|xor|shl|[la]shr)|llvm\.intr\.([su]m(?:ax|in)|ctpop)"
)
_LANEWISE = re.compile(
    r"llvm\.(f(?:add|sub|mul|div|rem|neg|ptrunc|pext|pto[su]i)|[su]itofp)"
    r"|llvm\.intr\.(fabs|fma|fmuladd|m(?:ax|in)(?:num|imum)|abs|is\.fpclass|copysign|sqrt|floor|ceil"
    r"|trunc|round|roundeven|rint|nearbyint|exp2?|log(?:2|10)?|sin|cos|pow|ct[lt]z|fsh[lr]|bswap"
    r"|bitreverse|[su](?:add|sub)\.sat)"
    r"|(?:arith|math)\.(\w+)"
)
_MATH = re.compile(
    r"llvm\.(?:exp2?|log2?|sqrt|fma|fmuladd|fabs|sin|cos|m(?:ax|in)\w+|is\.fpclass)\b"
)
_SCOPES = {"alias_scopes", "noalias_scopes"}
_SUCCESSOR = re.compile(r"(\^[\w.$-]+)(?:\(([%, ]*):)?")
_LITERAL = re.compile(r"\((?:dense<)?(true|false|-?\d+|0x[0-9A-F]+|-?[\d.]+(?:[eE][-+]\d+)?)[ >)]")
_FLOAT = re.compile(r"(b?f\d+\w*)>?\) :")


@remembered(20_000)
def decode(text: str) -> Instruction:
    """What the op does that is spelt so, as `Spelling` describes."""
    op = Spelling(text)
    try:
        for decoder in (_core, *(t.instructions() for t in TARGETS if t.instructions), _other):
            if found := decoder(op):
                return _with_promises(found, op)
    except (IndexError, TypeError, ValueError):
        pass  # a form that no release prints
    return Unknown(op.result, op.symbol or op.name)


def _with_promises(plain: Instruction, op: Spelling) -> Instruction:
    """Arithmetic keeps its qualifiers in its name. Nothing else is understood with a promise."""
    if type(plain) is Compute and op.name != ASSEMBLY:
        qualifiers = op.qualifiers if plain.is_lanewise and not op.symbol else op.promises
        name = qualified(plain.name, qualifiers)
        return Compute(plain.result, name, plain.is_lanewise, bool(op.promises))
    if not op.promises:
        return plain
    match plain, sorted(op.promises):
        case Integer(name="or"), ["disjoint"]:
            return Integer(plain.result, "or", plain.bits, is_disjoint=True)
        case Advance(), ["inbounds"] if plain.result.space == SHARED_SPACE:
            return replace(plain, is_in_bounds=True)
        case Access(kind="load"), _ if op.promises <= _SCOPES:
            return plain  # they count only against a store that has them too
        case Integer() | Resize() | Choose(), _:
            name = plain.name if isinstance(plain, Integer) else op.name.removeprefix("llvm.")
            return Compute(plain.result, qualified(name, op.promises), True, has_promises=True)
    return Unknown(plain.result, f"{op.name} with {' and '.join(sorted(op.promises))}")


def atomic_operation(keyword: str, element: str) -> str:
    """The `operation` of an access, from an atomic's word for it and the type that it combines."""
    name = _ATOMICS.get(keyword, keyword.lstrip("_"))
    return name if name in _BITWISE else qualified(name, (element,))


def assembly_name(code: str, constraints: str, has_effects: bool) -> str:
    """The name of an instruction of inline assembly, which says all that it does."""
    return qualified(ASSEMBLY, (f"{' '.join(code.split())} : {constraints} : {has_effects}",))


def _core(op: Spelling) -> Instruction | None:
    if found := _INTEGER.fullmatch(op.name):
        return Integer(op.result, found[1] or found[2], op.result.bits)
    if found := _LANEWISE.fullmatch(op.name):
        name = found[1] or found[2] or found[3]
        # Rounding a float to a whole number must not pass for the integer cast of that name.
        return Compute(op.result, "ftrunc" if name == "trunc" else name, is_lanewise=True)
    decoder = _BY_NAME.get(op.name)
    return decoder(op) if decoder else None


def _other(op: Spelling) -> Instruction | None:
    if _MATH.match(op.symbol):
        return Compute(op.result, op.symbol, is_lanewise=True)
    if op.name == ASSEMBLY and op.assembly:
        return Unknown(op.result, assembly_name(*op.assembly), is_foreign=True)
    return Invoke(op.result, op.symbol) if op.name == "llvm.call" else None


def _constant(op: Spelling) -> Instruction | None:
    from verifier.ir.types import ScalarType
    from verifier.ops.literals import literal_bits

    found, floats = _LITERAL.search(op.text), _FLOAT.search(op.text)
    element = ScalarType(floats[1] if floats else f"i{op.result.bits}")
    bits = literal_bits(found[1], element) if found else None
    if bits is None:
        return Compute(op.result, op.text)
    return Immediate(op.result, (bits,) * op.result.lanes or bits)


def _comparison(op: Spelling) -> Instruction | None:
    if op.result.space == SHARED_SPACE:
        return None  # where shared memory starts is not known
    predicate, result = op.text.split('"')[1].lstrip("_"), LlvmType(1, op.result.lanes)
    if op.name == "llvm.icmp":
        return Integer(result, predicate, op.result.bits)
    return Compute(result, f"fcmp {predicate}", is_lanewise=True)


def _resize(op: Spelling) -> Instruction | None:
    if SHARED_SPACE in (op.listed[0].space, op.result.space):
        return Immediate(op.result, None)  # where shared memory starts is not known
    if op.result.space not in (None, *GLOBAL_SPACES):
        return None
    if op.listed[0].bits == op.result.bits:
        return Bitcast(op.result, op.listed[0])
    return Resize(op.result, op.listed[0], is_signed=op.name == "llvm.sext")


def _advance(op: Spelling) -> Instruction | None:
    index = re.search(r"%\[(%|-?\d+)\]", op.text)
    pointer, _, element = op.text.rpartition(" -> ")[2].partition(", ")
    scale = type_named(element)
    if not index or not scale.is_unpadded or scale.space not in (None, *GLOBAL_SPACES):
        return Compute(type_named(pointer), op.text)
    if index[1] == "%":
        return Advance(type_named(pointer), scale.size, None, op.listed[-1].bits)
    return Advance(type_named(pointer), scale.size, int(index[1]), I32.bits)


def _field(op: Spelling) -> Instruction | None:
    index = re.search(r"%\[(\d+)\]", op.text)
    if not index:
        return None
    is_read = op.name == GET_FIELD
    return GetField(VOID, int(index[1])) if is_read else SetField(op.result, int(index[1]))


def _pick_lanes(op: Spelling) -> Instruction:
    lanes = tuple(map(int, op.text.partition("[")[2].partition("]")[0].split(",")))
    return PickLanes(op.result._replace(lanes=len(lanes)), op.result.lanes, lanes)


def _access(op: Spelling) -> Instruction | None:
    is_load = op.name == "llvm.load"
    data, pointer = (op.result, op.listed[0]) if is_load else op.listed
    if not data.is_unpadded or data.space == SHARED_SPACE:
        return None
    # Without the attribute, LLVM takes the type's own alignment.
    alignment = op.number("alignment") or data.size
    is_shared = pointer.space == SHARED_SPACE
    if is_shared and alignment <= data.size:  # a wider vector is split into accesses of this size
        alignment = min(alignment, WIDEST_SHARED_ACCESS)
    elif is_shared and alignment > WIDEST_SHARED_ACCESS:
        return None
    if is_load:
        return Access(data, "load", is_shared, 0, data.size, alignment)
    return Access(VOID, "store", is_shared, 1, data.size, alignment, words=(Word(0, data),))


def _atomic(op: Spelling) -> Instruction | None:
    pointer, data = op.listed
    if (op.number("alignment") or 0) > data.size:
        return None
    access = Access(data, "atomic", pointer.space == SHARED_SPACE, 0, data.size, data.size)
    if op.name == "llvm.cmpxchg":
        access.result = data._replace(fields=2)
        access.compared, access.words = Word(1, data), (Word(2, data),)
    else:
        keyword = op.text.replace(" volatile ", " ").split()[1]
        access.words, access.operation = (Word(1, data),), atomic_operation(keyword, op.element)
    return access


def _jump(op: Spelling) -> Instruction:
    successors = _SUCCESSOR.findall(op.text)
    labels = tuple(label for label, _ in successors)
    return Jump(VOID, labels, tuple(operands.count("%") for _, operands in successors))


def _specialise(op: Spelling) -> Instruction:
    found = re.search(r"warpGroupStartIds = array<i32: ([\d, ]+)>", op.text)
    return Specialise(VOID, tuple(map(int, found[1].split(","))) if found else ())


def _cast(op: Spelling) -> Instruction | None:
    return {0: Immediate(VOID, None), 1: Alias(VOID)}.get(op.text.count("%"))


def _address(op: Spelling) -> Instruction:
    is_shared = f"{SHARED_MEMORY} " in op.text
    return Position(op.result, "shared memory") if is_shared else Compute(op.result, op.text)


def _zero(op: Spelling) -> Instruction:
    if op.result.fields:
        return Compute(op.result, op.name)
    if op.result.space == SHARED_SPACE:
        return Immediate(op.result, None)  # shared memory need not start there
    return Immediate(op.result, (0,) * op.result.lanes or 0)


_DECODERS: dict[str, Callable[[Spelling], Instruction | None]] = {
    CONSTANT: _constant,
    "llvm.mlir.undef": lambda op: Immediate(VOID, None),
    "llvm.mlir.poison": lambda op: Immediate(VOID, None, is_poison=True),
    "llvm.mlir.zero": _zero,
    "llvm.mlir.addressof": _address,
    "llvm.icmp llvm.fcmp": _comparison,
    "llvm.zext llvm.sext llvm.trunc llvm.ptrtoint llvm.inttoptr": _resize,
    "llvm.bitcast": lambda op: Bitcast(op.result, op.listed[0]),
    "llvm.addrspacecast": lambda op: Compute(op.result, op.name),
    "llvm.select": lambda op: Choose(op.result),
    "llvm.getelementptr": _advance,
    f"{GET_FIELD} {SET_FIELD}": _field,
    "llvm.extractelement": lambda op: GetLane(op.result._replace(lanes=0)),
    "llvm.insertelement": lambda op: SetLane(op.result),
    "llvm.shufflevector": _pick_lanes,
    "llvm.load llvm.store": _access,
    "llvm.atomicrmw llvm.cmpxchg": _atomic,
    "llvm.fence": lambda op: Hint(VOID),
    "llvm.intr.trap": lambda op: Stop(VOID, op.name),
    "llvm.intr.assume": lambda op: Promise(VOID),
    "llvm.br llvm.cond_br": _jump,
    f"{RETURN} ttg.warp_yield ttg.warp_return": lambda op: Leave(VOID),
    "ttg.warp_specialize": _specialise,
    "ttg.warp_id": lambda op: Position(I32, "warp"),
    "builtin.unrealized_conversion_cast": _cast,
}
_BY_NAME = {name: decoder for names, decoder in _DECODERS.items() for name in names.split()}
