"""Buffers in shared and tensor memory, and the accesses that are over when their op is."""

from collections.abc import Callable

from verifier.encodings import Shared, TensorMemory
from verifier.ir.module import Form
from verifier.ops.conduct import Agent, Conduct, Use, given
from verifier.ops.families.memory import RMW_KINDS
from verifier.ops.meanings.on_memory import Allocate, Free, LocalBuffer, Read, Write
from verifier.ops.signature import TOKEN, operand, optional
from verifier.ops.spec import Effect, op


def local_buffer(form: Form) -> LocalBuffer:
    """The place that the op's `buffer` operand names."""
    return LocalBuffer(operand(form, "buffer"))


def _allocate(form: Form) -> Allocate:
    return Allocate(optional(form, "value"))


def _load(form: Form) -> Read:
    values = [type_ for type_ in form.result_types if type_ is not TOKEN]
    return Read(local_buffer(form), also_reduces=len(values) > 1)


def _store(form: Form) -> Write:
    return Write(local_buffer(form), operand(form, "value"), optional(form, "predicate"))


def _at_indices(reads: bool, writes: bool) -> Callable[[Form], Conduct | None]:
    def conduct(_: Form, buffer: int) -> Conduct:
        return Conduct((Use(buffer, reads, writes, Agent.UNKNOWN, is_atomic=reads and writes),))

    return given("buffer", conduct)


op(
    "ttg.local_alloc",
    "value?:_ -> _",
    "$value? : FUNCTION",
    meaning=_allocate,
    reads="alignment",
    effect=Effect.LOCAL,
    memory=Shared,
)
op("ttg.local_dealloc", "buffer:M ->", "$buffer : M", meaning=Free(), effect=Effect.LOCAL)
op(
    "ttg.local_load",
    "buffer:M token?:tok -> R",
    "$buffer < token $token > : M -> R",
    meaning=_load,
    effect=Effect.READS_LOCAL,
    memory=Shared,
)
op(
    "ttg.local_store",
    "value:T buffer:M ->",
    "$value $buffer : T -> M",
    meaning=_store,
    effect=Effect.WRITES_LOCAL,
    memory=Shared,
)
op(
    "ttg.local_gather",
    "buffer:M indices:I token?:tok -> R",
    "$buffer [ $indices ] < token $token > : M I -> R",
    alike="indices result",
    effect=Effect.READS_LOCAL,
    conduct=_at_indices(reads=True, writes=False),
)
op(
    "ttg.local_scatter",
    "buffer:M value:T indices:I token?:tok ->",
    "$buffer [ $indices ] $value < token $token > : M I T",
    alike="*",
    effect=Effect.WRITES_LOCAL,
    conduct=_at_indices(reads=False, writes=True),
)
op(
    "ttg.local_atomic_scatter_rmw",
    "buffer:M value:T indices:I mask?:K -> R",
    "@atomic_rmw_op $buffer [ $indices ] $value $mask? : ( M T I K? ) -> R",
    alike="*",
    effect=Effect.LOCAL,
    enums={"atomic_rmw_op": RMW_KINDS},
    conduct=_at_indices(reads=True, writes=True),
)
op(
    "amdg.local_load_packed_transposed local_load_packed_tranposed",
    "buffer:M token?:tok -> R",
    "$buffer < token $token > : M -> R",
    effect=Effect.READS_LOCAL,
    placed=True,
)

op(
    "ttng.tmem_alloc",
    "value?:_ -> _ tok?",
    "$value? : FUNCTION",
    meaning=_allocate,
    reads="alignment",
    effect=Effect.LOCAL,
    memory=TensorMemory,
)
op(
    "ttng.tmem_load",
    "buffer:M token?:tok -> R tok? S?",
    "$buffer < [ $token? ] > : M -> R S?",
    meaning=_load,
    effect=Effect.READS_LOCAL,
    memory=TensorMemory,
)
op(
    "ttng.tmem_store",
    "buffer:M token?:tok value:T predicate:i1 -> tok?",
    "$value $buffer < [ $token? ] > $predicate : T -> M",
    meaning=_store,
    effect=Effect.WRITES_LOCAL,
    memory=TensorMemory,
)
