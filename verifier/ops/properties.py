"""Which ops have each property that is read by its name.

MLIR accepts any attribute on any op, and ignores it unless the op has a property of that name.
The reader keeps such an attribute as `{name}`. It still counts when two ops are compared, but it
promises nothing and gives the op no other meaning.
"""

from __future__ import annotations

from fnmatch import fnmatchcase

from verifier.core.caches import remembered
from verifier.ops.spec import OpSpec

_DIVISIONS_AND_SHIFTS = "arith.divsi arith.divui arith.shrsi arith.shrui"
_BUFFER_ACCESSES = "amdg.buffer_*"
_MMAS, _SCALED = "ttng.tc_gen5_mma*", "tt.dot_scaled ttng.tc_gen5_mma_scaled"
_FUNCTIONS = "*.func"

# From names of properties to patterns of op names. It holds of some release from 3.4 on.
_OPS_BY_NAMES = {
    # Scalars
    "overflow": "arith.addi arith.subi arith.muli arith.shli arith.trunci",
    "exact isExact": _DIVISIONS_AND_SHIFTS,
    "nneg nonNeg": "arith.extui arith.uitofp arith.index_castui",
    "fastmath": "arith.addf arith.subf arith.mulf arith.divf arith.remf arith.negf arith.cmpf"
    " arith.max*f arith.min*f arith.extf arith.truncf math.*",
    "roundingmode": "arith.truncf arith.addf arith.subf arith.mulf arith.divf math.fma",
    "rounding": "tt.fp_to_fp",
    "predicate": "arith.cmp?",
    "propagateNan": "tt.clampf",
    "value": "arith.constant ub.poison",
    "start end": "tt.make_range",
    "pack": "tt.map_elementwise",
    "symbol": "tt.extern_elementwise",
    "pure": "tt.extern_elementwise *inline_asm",
    "asm_string constraints": "*inline_asm",
    "packed_element": "tt.elementwise_inline_asm",
    # Views and folds
    "axis": "tt.get_* tt.expand_dims tt.gather tt.reduce tt.scan ttg.fp4_to_fp ttg.local_gather"
    " ttg.local_*scatter* amdg.scaled_*_fp4",
    "order": "tt.trans ttg.memdesc_trans tt.make_tensor_ptr",
    "allow_reorder": "tt.reshape",
    "efficient_layout": "tt.reshape tt.gather",
    "force_warp_shuffle": "ttg.convert_layout",
    "reverse": "tt.scan",
    "offsets": "ttg.memdesc_subslice",
    "offset N": "ttng.tmem_subslice",
    "dim": "ttng.tmem_subslice ttng.clc_get_program_id linalg.index",
    "static_offsets": "amdg.extract_slice memref.* tensor.*",
    "attrs dimensions indexing_maps iterator_types permutation": "linalg.*",
    # Products
    "inputPrecision maxNumImpreciseAcc": "tt.dot ttng.warp_group_dot",
    "isAsync": "ttng.warp_group_dot",
    "is_async two_ctas": _MMAS,
    "is_unsigned": "ttng.tc_gen5_mma",
    "lhs rhs": _SCALED,
    "lhs_k_pack rhs_k_pack": "tt.dot_scaled",
    "fastMath": "tt.dot_scaled amdg.upcast_mxfp",
    # Memory
    "isVolatile": "tt.load ttg.async_copy_global_to_local ttng.async_tma_copy_global_to_local",
    "contiguity": f"{_BUFFER_ACCESSES} *.async_copy_global_to_local *.async_copy_local_to_global",
    "sem": "tt.atomic_* amdg.buffer_atomic_*",
    "atomic_rmw_op": "*atomic*_rmw",
    "boundaryCheck": "tt.load tt.store",
    "padding": "tt.load tt.make_tensor_descriptor",
    "kind": "tt.descriptor_reduce ttng.async_tma_reduce ttng.tmem_wait",
    "alignment": "*.local_alloc *.tmem_alloc *.global_scratch_alloc memref.*",
    "nbytes third_party_allocation": "ttg.global_scratch_alloc",
    "elem_type fill_mode swizzle_mode": "ttng.tensormap_create",
    "multicast": f"ttng.async_tma_copy_global_to_local ttng.async_tma_gather {_MMAS}",
    "clamp_bounds": "amdg.update_tensor_descriptor",
    "warp_used_hint": "amdg.async_tdm_*",
    "txCount": "nvws.descriptor_*",
    "tensor_memory_row_offset": "ttng.tmem_alloc",
    # Waits and barriers
    "num": "ttg.async_wait amdg.async_tdm_wait",
    "num_inst": "amdg.async_wait",
    "pendings": "ttng.warp_group_dot_wait ttng.async_tma_store_wait",
    "read_only": "ttng.async_tma_store_wait",
    "warpGroupLocal": "ttng.warp_group_dot_wait",
    "count": "*.init_barrier *.arrive_barrier amdg.async_tdm_intrinsic_wait",
    "size": "ttng.barrier_expect",
    "async_ops": "nvws.aref.*.exit",
    "addrSpace": "ttg.barrier",
    "relaxed": "ttng.cluster_arrive ttng.cluster_barrier",
    "bCluster": "ttng.fence_async_shared",
    # Control
    "unsignedCmp": "scf.for",
    "message": "tt.assert",
    "prefix": "tt.print",
    "callee": "*.call",
    "function_type": _FUNCTIONS,
    "arg_attrs res_attrs": f"{_FUNCTIONS} *.call",
    "sym_name sym_visibility": f"{_FUNCTIONS} builtin.module",
    "partitionNumWarps actualRegisters warpGroupStartIds": "ttg.warp_specialize",
    # Only the reader and the prover set these.
    "syntax counts_as_a_copy coherent": "",
}
PROPERTIES = {name: ops.split() for names, ops in _OPS_BY_NAMES.items() for name in names.split()}

# Triton 3.4 ignores these. A release that has one prints it as a keyword, or else within `<{...}>`.
_NEWER = {name: PROPERTIES[name] for name in ("isExact", "nonNeg", "unsignedCmp")} | {
    "overflowFlags": ["arith.trunci"],
    "roundingmode": [name for name in PROPERTIES["roundingmode"] if name != "arith.truncf"],
}


def is_newer_property(key: str, spec: OpSpec) -> bool:
    """Whether an attribute of this name in plain braces shows that its release ignores it."""
    return spec.name in _NEWER.get(key, ())


@remembered(20_000)
def stored_name(key: str, spec: OpSpec) -> str:
    """The name under which a form keeps an attribute. An unknown op may have any property."""
    is_own = key not in PROPERTIES or any(fnmatchcase(spec.name, ops) for ops in PROPERTIES[key])
    return key if is_own or not spec.known else f"{{{key}}}"
