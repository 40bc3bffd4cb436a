"""NVIDIA's instructions, as the PTX ISA defines them. `ptx` reads those in inline assembly."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from verifier.ops.instructions import (
    VOID,
    Access,
    Arrive,
    Await,
    Ballot,
    Barrier,
    Compute,
    FoldLanes,
    GridValue,
    Hint,
    Immediate,
    Instruction,
    LaneRoutes,
    MoveLanes,
    PickBytes,
    Position,
    Stop,
    Word,
)
from verifier.targets.instructions.llvm import ASSEMBLY, I32, atomic_operation
from verifier.targets.instructions.ptx import decode_assembly
from verifier.targets.instructions.spelling import Spelling

_ROW_BYTES = 16
_GRID = re.compile(r"(?:llvm\.)?nvvm\.read\.ptx\.sreg\.(n?)(?:ctaid|clusterid)\.([xyz])")
_MATH = re.compile(
    r"__nv_\w+|llvm\.nvvm\.(?:div|ex2|lg2|rcp|r?sqrt|sin|cos|tanh|fm(?:ax|in|a)|add|mul(?:hi)?|fabs"
    r"|f2\w+|ff2\w+|e\dm\dx2)\b.*"
)
_SHUFFLES = ("up", "down", "bfly", "idx")
_FOLDS = {"min": "smin", "max": "smax", "fmin": "minnum", "fmax": "maxnum"}
_FOLDS_WITH_NAN = {"fmin": "minimum", "fmax": "maximum"}


def decode_nvvm(op: Spelling) -> Instruction | None:
    name = op.name.replace("nvgpu.", "nvg.")
    if name == ASSEMBLY:
        return decode_assembly(op)
    if found := _GRID.fullmatch(op.symbol or name):
        return GridValue(I32, "xyz".index(found[2]), is_size=bool(found[1]))
    if op.symbol == "llvm.nvvm.prmt":
        return PickBytes(I32, 0, 1, permuted_byte)
    if op.symbol == "__assertfail":
        return Stop(VOID, op.symbol)
    if _MATH.fullmatch(op.symbol) and not op.has_pointer:
        return Compute(op.result, op.symbol)
    match name:
        case "nvvm.read.ptx.sreg.tid.x":
            return Position(I32, "thread")
        case "nvg.warp_id":
            return Position(I32, "warp")
        case "nvg.cluster_id":
            return Immediate(I32, 0)
        case "nvvm.barrier" | "nvvm.barrier0" if op.text == name:
            return Barrier(VOID)
        case "nvvm.cluster.arrive":
            return Arrive(VOID, name)
        case "nvvm.cluster.wait":
            return Await(VOID, name)
        case "nvvm.bar.warp.sync":
            return Barrier(VOID, is_warp_only=True)
        case "nvvm.fence.proxy":
            return Hint(VOID)
        case "nvvm.shfl.sync" if not op.result.fields and op.text.split()[1] in _SHUFFLES:
            mode = op.text.split()[1]
            return MoveLanes(op.result, (1,), (2, 3), lambda *a: shuffle(mode, *a), members=0)
        case "nvvm.redux.sync" if "abs = true" not in op.text:
            kind = op.text.split()[1]
            names = _FOLDS_WITH_NAN if "nan = true" in op.text else _FOLDS
            return FoldLanes(op.result, names.get(kind, kind))
        case "nvg.ld_acquire":  # stands for an atomic that adds 0
            size, nothing = op.result.size, (Word(None, op.result),)
            predicate = 1 if op.text.count("%") > 1 else None
            access = Access(op.result, "atomic", False, 0, size, size, predicate, nothing)
            access.operation = atomic_operation(
                "add" if op.element[0] == "i" else "fadd", op.element
            )
            return access
        case "nvvm.vote.sync" if " ballot " in op.text:
            return Ballot(I32, vote=1, members=0)
        case "nvvm.ldmatrix" | "nvg.ldmatrix" | "nvvm.stmatrix" | "nvg.stmatrix":
            return _matrix_access(op)
    return None


def shuffle(mode: str, lane: Any, _: int, offset: Any, limits: Any) -> LaneRoutes:
    """`shfl.sync`. A lane whose source is out of range keeps its own value."""
    offset, segment = offset & 31, limits >> 8 & 31
    first = lane & segment
    bound = first | limits & 31 & ~segment
    if mode == "up":
        return ((0, np.where(lane - offset >= bound, lane - offset, lane)),)
    source = {"down": lane + offset, "bfly": lane ^ offset, "idx": first | offset & ~segment}[mode]
    return ((0, np.where(source <= bound, source, lane)),)


def permuted_byte(selector: Any, place: int) -> Any:
    """`prmt`. A nibble of 8 or more asks for a byte's sign, which is not modelled."""
    nibble = selector >> 4 * place & 15
    return np.where(nibble < 8, nibble, 9)


def matrix_rows(lane: Any, byte: Any) -> tuple[Any, Any]:
    """8x8 matrices of 16 bits: a register holds two neighbours of row `lane / 4`."""
    return byte // 4 * 8 + lane // 4, lane % 4 * 4 + byte % 4


def matrix_columns(lane: Any, byte: Any) -> tuple[Any, Any]:
    """As `matrix_rows`, transposed."""
    return byte // 4 * 8 + lane % 4 * 2 + byte % 4 // 2, lane // 4 * 2 + byte % 2


def _stored_byte_columns(lane: Any, byte: Any) -> tuple[Any, Any]:
    return byte // 4 * 8 + lane % 4 * 2 + byte % 2, lane // 4 + byte % 4 // 2 * 8


def _loaded_byte_columns(lane: Any, byte: Any) -> tuple[Any, Any]:
    return byte // 8 * 16 + lane % 4 * 4 + byte % 4, lane // 4 + byte % 8 // 4 * 8


def _matrix_access(op: Spelling) -> Instruction | None:
    is_load = "ldmatrix" in op.name
    is_transposed = bool(re.search(r"layout<col>|\btrans\b(?! = false)", op.text))
    element = re.search(r"elt_type<([\w.]+)>|bit_width = (\d+)", op.text)
    if not element or element[1] == "b16" or element[2] == "16":
        route = matrix_columns if is_transposed else matrix_rows
    elif is_transposed and (element[1] == "b8" or element[2] == "8"):
        route = _loaded_byte_columns if is_load else _stored_byte_columns
    else:
        return None
    if is_load:
        size = 4 * (op.result.fields or 1)
        return Access(op.result, "load", True, 0, size, _ROW_BYTES, route=route)
    words = tuple(Word(operand, I32) for operand in range(1, op.text.count("%")))
    return Access(VOID, "store", True, 0, 4 * len(words), _ROW_BYTES, words=words, route=route)
