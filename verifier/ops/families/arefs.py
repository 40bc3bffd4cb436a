"""Arefs: the channels between partitions, before they are lowered to mbarriers.

Their stages and phases are placeholders, until the pass that assigns them replaces the arefs.
"""

from collections.abc import Callable

from verifier.ir.attributes import Named
from verifier.ir.module import Form, Module
from verifier.ops.meanings.asynchronous import (
    CreateAref,
    EnterAref,
    ExitAref,
    Queue,
    ViewAref,
)
from verifier.ops.meanings.control_flow import Fork, ForkInScope
from verifier.ops.signature import operand
from verifier.ops.spec import AS_IF_UNKNOWN, Effect, op

_MARK = "ttg.partition"
_AWAITED = {
    "tc5mma": Queue.TENSOR_CORE,
    "tmem_copy": Queue.TENSOR_CORE,
    "cp_async": Queue.COPIES,
    "wgmma": Queue.DOTS,
}


def _partition(form: Form) -> int | None:
    """The partition that an op is marked for, while all of them still share one loop."""
    marked = form.attributes.get(_MARK)
    first = marked[0] if isinstance(marked, tuple) and marked else marked
    return first if isinstance(first, int) else None


def is_in_program_order(module: Module) -> bool:
    """Whether ops are only marked for partitions, so that the order of the text is one of many."""
    is_split = any(isinstance(form.meaning, Fork | ForkInScope) for form in module.forms)
    return not is_split and any(_partition(form) is not None for form in module.forms)


def _enter(is_put: bool) -> Callable[[Form], EnterAref]:
    return lambda form: EnterAref(is_put, _partition(form))


def _exit(is_put: bool) -> Callable[[Form], ExitAref]:
    def meaning(form: Form) -> ExitAref:
        listed = form.attributes.get("async_ops")
        kinds = [k for k in listed if isinstance(k, Named)] if isinstance(listed, tuple) else []
        after = tuple(_AWAITED[p] for k in kinds for p in map(str, k.params) if p in _AWAITED)
        return ExitAref(is_put, _partition(form), operand(form, "slot"), after)

    return meaning


# An aref's type is printed with and without its name, so it is left out of the signatures.
_ENTER = ("aref:_ stage?:i32 phase?:i32 -> R*", "$aref < [ $stage $phase ] > : A -> R*")
_EXIT = ("aref:_ slot:tok stage?:i32 ->", "$aref < [ $stage ] > $slot [ @async_ops* ] : A K")
_ON_EXIT = f"async_ops {_MARK}"
op("nvws.aref.put.enter", *_ENTER, meaning=_enter(is_put=True), reads=_MARK, effect=Effect.ANY)
op("nvws.aref.get.enter", *_ENTER, meaning=_enter(is_put=False), reads=_MARK, effect=Effect.ANY)
op("nvws.aref.put.exit", *_EXIT, meaning=_exit(is_put=True), reads=_ON_EXIT, effect=Effect.ANY)
op("nvws.aref.get.exit", *_EXIT, meaning=_exit(is_put=False), reads=_ON_EXIT, effect=Effect.ANY)
op(
    "nvws.aref.buffer",
    "aref:_ slot:tok stage?:i32 -> R*",
    "$aref < [ $stage ] > $slot : A K -> R*",
    meaning=lambda form: ViewAref(operand(form, "slot")),
    effect=Effect.ANY,
)
op("nvws.aref.create", "buffers*:_ -> _", "$buffers* : A", meaning=CreateAref(), effect=Effect.ANY)
op("nvws.aref.phi", "local:T remote:T -> T", "$local $remote : T")
op(
    "nvws.create_token producer_acquire producer_commit consumer_wait consumer_release",
    **AS_IF_UNKNOWN,
)
