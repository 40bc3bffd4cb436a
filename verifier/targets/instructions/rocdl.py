"""AMD's instructions, as the ISA guides of CDNA and RDNA define them."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from verifier.ops.instructions import (
    SHARED_SPACE,
    VOID,
    Access,
    Arrive,
    Await,
    Ballot,
    Barrier,
    BufferResource,
    Compute,
    GridValue,
    Hint,
    Immediate,
    Instruction,
    LaneRoutes,
    MoveLanes,
    PickBytes,
    Position,
    SetMode,
    Stop,
    Word,
)
from verifier.targets.instructions.llvm import ASSEMBLY, I32, atomic_operation
from verifier.targets.instructions.spelling import Spelling, type_named

_GRID = re.compile(r"(?:(workgroup\.id|cluster\.id)|grid\.dim)\.([xyz])")
_MATH = re.compile(
    r"(?:cvt|exp2?|log|rcp|rsq|sqrt|fmed3|tanh|sin|cos|fdiv|fdot2|ldexp|[su]bfe)\b.*"
    r"|__ocml_\w+|__ockl_mul_hi_\w+|__triton_hip_(?:iabs|fabs|fast_\w+|ll\w+)"
)
_HINT = re.compile(r"s\.wait\w*(\.\w+)?|s\.setprio|sched\.(group\.)?barrier|iglp\.opt")
_TRANSPOSED = re.compile(r"ds\.(read|load)\.tr(8|16)\.b(64|128)")
_DPP = re.compile(r"with (\d+), (\d+), (\d+), (true|false)")
_WORKGROUP = " -1"  # the id of the barrier that all waves share
_SATURATION = (1 | 23 << 6, 1)  # bit 23 of the mode register, and its new value
_CDNA_FLAGS, _RDNA_FLAGS = 0x27000, 0x31027000
CACHE_SWIZZLE = 1 << 14  # in a buffer's stride. The bit above it swizzles the addresses.
_OLD, _SOURCE, _ZERO = range(3)


def decode_rocdl(op: Spelling) -> Instruction | None:
    """An instruction is the same whether it is spelt as an op or as a call of its intrinsic."""
    full = op.symbol or op.name
    if op.name == ASSEMBLY and re.search(r'"s_waitcnt [a-z]+\(0\) ?"', op.text):
        return Hint(VOID)
    if op.name == ASSEMBLY and '"s_trap 2"' in op.text and " has_side_effects " in op.text:
        return Stop(VOID, "s_trap")
    if not full.startswith(("rocdl.", "llvm.amdgcn.", "__")):
        return None
    name = full.removeprefix("rocdl.").removeprefix("llvm.amdgcn.")
    if found := _GRID.fullmatch(name):
        return GridValue(I32, "xyz".index(found[2]), is_size=not found[1])
    if name == "__ockl_get_num_groups":
        return GridValue(op.result, None, is_size=True)
    if _MATH.fullmatch(name) and not op.has_pointer:
        has_types = " : " in op.text
        return Compute(
            op.result if has_types else type_named(op.text.split()[-1]), op.symbol or op.text
        )
    if _HINT.fullmatch(name):
        return Hint(VOID)
    if found := _TRANSPOSED.fullmatch(name):
        route = _transposed_read(found[1], int(found[2]) // 8)
        return Access(op.result, "load", True, 0, op.result.size, 8, route=route)
    if name.startswith("raw.ptr.buffer.") and "lds" not in name:
        return _buffer_access(op, name.split(".")[3:])
    if name.startswith("__triton_hip_predicated_"):
        return _predicated_access(op, is_load=name.startswith("__triton_hip_predicated_load"))
    match name.replace("_", "."):
        case "workitem.id.x":
            return Position(I32, "thread")
        case "cluster.workgroup.id.x":
            return Immediate(I32, 0)
        case "wave.id":
            return Position(I32, "warp")
        case "barrier" | "s.barrier":
            return Barrier(VOID)
        case "s.barrier.signal" if op.text.endswith(_WORKGROUP):
            return Arrive(VOID, full)
        case "s.barrier.wait" if op.text.endswith(_WORKGROUP):
            return Await(VOID, full)
        case "wave.barrier":
            return Barrier(VOID, is_warp_only=True)
        case "s.setreg":
            return SetMode(VOID, _SATURATION)
        case "make.buffer.rsrc":
            return BufferResource(op.result)
        case "ballot":
            return Ballot(op.result, vote=0)
        case "perm":
            return PickBytes(I32, 1, 0, _permuted_byte)
        case "update.dpp" if found := _DPP.search(op.text):
            control, rows, banks = map(int, found.groups()[:3])
            routes = _dpp(control, rows, banks, gives_zero=found[4] == "true")
            return MoveLanes(op.result, (0, 1), (), routes) if routes else None
        case other if other in _MOVES:
            has_result = " -> " in op.text  # or else the type of the data comes first
            return MoveLanes(op.result if has_result else op.listed[0], *_MOVES[other])
    return None


def buffer_flags(target: str) -> tuple[int, ...]:
    """The last word of a plain buffer's resource. gfx1250 gets either, by the release."""
    if target.startswith("hip:gfx125"):
        return _CDNA_FLAGS, _RDNA_FLAGS
    return (_RDNA_FLAGS if target.startswith("hip:gfx1") else _CDNA_FLAGS,)


def _permuted_byte(selector: Any, place: int) -> Any:
    byte = selector >> 8 * place & 255
    return np.where(byte < 8, byte, np.where(byte == 12, 8, 9))


def _swizzle(lane: Any, _: int, pattern: Any) -> LaneRoutes:
    masked = lane & 32 | (lane & pattern & 31 | pattern >> 5 & 31) ^ pattern >> 10 & 31
    in_quad = lane & ~3 | pattern >> 2 * (lane & 3) & 3
    # The modes from 0xC000 on rotate. They are not modelled, and no lane has the number -1.
    return ((0, np.where(pattern < 0x8000, masked, np.where(pattern < 0xC000, in_quad, -1))),)


def _swap(bit: int) -> Callable[..., LaneRoutes]:
    def routes(lane: Any, _: int) -> LaneRoutes:
        is_upper = (lane & bit != 0).astype(int)
        return (is_upper, lane & ~bit), (is_upper, lane | bit)

    return routes


def _from_other_row(lane: Any, _: int, low: Any, high: Any) -> LaneRoutes:
    return ((0, (lane & ~15 ^ 16) | np.where(lane & 8, high, low) >> 4 * (lane & 7) & 15),)


def _uniform(routes: Callable[..., LaneRoutes]) -> Callable[..., LaneRoutes]:
    """An instruction that has one set of controls for the whole wave. They must be constants."""

    def checked(lane: Any, lanes: int, *controls: Any) -> LaneRoutes:
        is_varying = any(np.ndim(control) for control in controls)
        return ((0, lane * 0 - 1),) if is_varying else routes(lane, lanes, *controls)

    return checked


_MOVES: dict[str, tuple[tuple[int, ...], tuple[int, ...], Callable[..., LaneRoutes]]] = {
    "ds.bpermute": ((1,), (0,), lambda lane, lanes, address: ((0, address // 4 % lanes),)),
    "ds.swizzle": ((0,), (1,), _uniform(_swizzle)),
    "readlane": ((0,), (1,), _uniform(lambda lane, lanes, n: ((0, lane * 0 + n % lanes),))),
    "readfirstlane": ((0,), (), lambda lane, _: ((0, lane * 0),)),
    "permlane16.swap": ((0, 1), (), _swap(16)),
    "permlane32.swap": ((0, 1), (), _swap(32)),
    "permlanex16": ((1,), (2, 3), _uniform(_from_other_row)),
}


def _dpp_source(control: int, lane: Any) -> Any:
    """The lane that each lane reads, or -1 where it has none. None for an unknown control."""
    row, place, n = lane & ~15, lane & 15, control & 15
    if control < 0x100:
        return lane & ~3 | control >> 2 * (lane & 3) & 3
    by_mode = {
        0x100: np.where(place + n < 16, lane + n, -1),
        0x110: np.where(place >= n, lane - n, -1),
        0x120: row | (place - n) & 15,
        0x150: row | n,
        0x160: lane ^ n,
    }
    single = {0x140: lane ^ 15, 0x141: lane ^ 7, 0x142: row - 1, 0x143: np.where(lane > 31, 31, -1)}
    return single.get(control, by_mode.get(control - n))


def _dpp(control: int, rows: int, banks: int, gives_zero: bool) -> Callable[..., LaneRoutes] | None:
    def routes(lane: Any, _: int) -> LaneRoutes:
        source = _dpp_source(control, lane)
        is_written = rows >> lane // 16 & banks >> lane // 4 % 4 & 1
        read = np.where(source >= 0, _SOURCE, _ZERO if gives_zero else _OLD)
        operand = np.where(is_written, read, _OLD)
        return ((operand, np.where(operand == _SOURCE, source, lane)),)

    return None if _dpp_source(control, 0) is None else routes


def _transposed_read(verb: str, size: int) -> Callable[[Any, Any], tuple[Any, Any]]:
    """`ds_read_tr` of gfx950 and `ds_load_tr` of gfx1250, for elements of `size` bytes."""

    def route(lane: Any, byte: Any) -> tuple[Any, Any]:
        element, count = byte // size, 8 // size if verb == "read" else 8
        if verb == "read":
            source = lane & ~15 | element * 16 // count + lane % 16 // count
        elif size == 2:
            source = lane & ~7 | element
        else:
            source = lane & ~15 | element % 4 + element // 4 * 8 + lane % 16 // 8 * 4
        return source, lane % count * size + byte % size

    return route


def _buffer_access(op: Spelling, name: list[str]) -> Instruction | None:
    data = op.result
    if name == ["load"]:
        return Access(data, "load", False, 1, data.size, 1, resource=0, scalar_offset=2)
    first = 2 if name[-1] == "cmpswap" else 1
    access = Access(data, "atomic", False, first + 1, data.size, 1, words=(Word(0, data),))
    access.resource, access.scalar_offset = first, first + 2
    if name == ["store"]:
        access.kind, access.result = "store", VOID
    elif first == 2:
        access.compared = Word(1, data)
    else:
        access.operation = atomic_operation(name[1], op.element)
    return access if name[0] in ("store", "atomic") else None


def _predicated_access(op: Spelling, is_load: bool) -> Instruction:
    """Up to 3.5 a masked access is a call, which a later pass expands."""
    is_shared = op.listed[0].space == SHARED_SPACE
    if is_load:
        data, words = op.result, (Word(2, op.result),)
        return Access(data, "load", is_shared, 0, data.size, data.size, predicate=1, words=words)
    data, words = op.listed[1], (Word(1, op.listed[1]),)
    return Access(VOID, "store", is_shared, 0, data.size, data.size, predicate=2, words=words)
