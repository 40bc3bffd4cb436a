"""Whether each encoding can be used where it stands."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias

from verifier.core.caches import remembered
from verifier.core.findings import Excerpt, Finding, Verdict
from verifier.encodings import (
    IllegalEncodingError,
    NoLayoutError,
    Shared,
    TensorMemory,
    UnknownEncodingError,
    encoding_of,
    layout_of,
    short_spelling,
)
from verifier.ir.module import Form, Module, Op
from verifier.ir.types import MemDescType, ShapedType, TensorType, Type
from verifier.ops import spec_of
from verifier.ops.dialects import WITH_THREAD_COUNTS
from verifier.ops.meanings.control_flow import Call, Fork
from verifier.rules.registry import Context, module_rule

# By input of a layout: the attribute that gives its size, and its name in a message.
_SIZES = {
    "lane": ("ttg.threads-per-warp", "lanes per warp"),
    "warp": ("ttg.num-warps", "warps"),
    "block": ("ttg.num-ctas", "CTAs"),
}
_MEMORIES = {"#ttg.shared_memory": Shared, "#ttng.tensor_memory": TensorMemory}
Sizes: TypeAlias = dict[str, tuple[int, Op]]  # each with the op that sets it


@module_rule("illegal-encoding")
def encodings_are_legal(module: Module, context: Context) -> Iterator[Finding]:
    """Every tensor and every buffer has an encoding that gives it a layout.

    The encoding has the type's rank, its parameters are in range, and it is of the right kind: a
    register encoding for a tensor, one of its own memory for a buffer. A `slice` needs a parent of
    rank 2 or more: reducing a tensor of rank 1 gives a scalar, which has no encoding.

    To fix it, infer the encoding again after changing a type's rank or shape. Encodings that are
    not modelled, and those that Gluon has yet to resolve, are left alone; descriptors have rules of
    their own.
    """
    faults: dict[object, tuple[Op, ShapedType, NoLayoutError]] = {}
    for form in filter(_without_layout, module.forms):
        op = module.forms[form]
        for type_, error in _without_layout(form):
            key = type_.encoding, str(error)
            if key not in faults or op.line < faults[key][0].line:
                faults[key] = op, type_, error
    is_proved = True
    for op, type_, error in faults.values():
        if isinstance(error, UnknownEncodingError):
            context.skipped[f"encodings that are not modelled: {error}"] += 1
        else:
            is_proved = False
            yield _finding("illegal-encoding", module, op, type_, f"has no layout: {error}")
    context.proved["illegal-encoding"] += is_proved


@remembered(50_000)
def _without_layout(form: Form) -> list[tuple[ShapedType, NoLayoutError]]:
    return [
        (type_, error)
        for type_ in form.all_types
        if isinstance(type_, TensorType | MemDescType)
        and (error := _layout_error(type_) or _memory_error(form, type_))
    ]


def _memory_error(form: Form, type_: ShapedType) -> NoLayoutError | None:
    if not isinstance(type_, MemDescType) or not _has_layout(type_):
        return None
    encoding = encoding_of(type_.encoding)
    space = str(type_.space)
    for user, memory in ((space, _MEMORIES.get(space)), (form.name, spec_of(form.name).memory)):
        if memory and not isinstance(encoding, memory):
            return IllegalEncodingError(f"{user} needs a {memory.kind} encoding")
    return None


@remembered()
def _layout_error(type_: Type) -> NoLayoutError | None:
    try:
        layout_of(type_)
    except (IllegalEncodingError, UnknownEncodingError) as error:
        return error.with_traceback(None)
    except NoLayoutError:
        pass
    return None


@module_rule("layout-thread-count")
def layouts_fit_their_threads(module: Module, context: Context) -> Iterator[Finding]:
    """A tensor is spread over exactly the lanes, warps and CTAs that run its op.

    With more, some elements lie in threads that do not exist; with fewer, some threads have no
    layout. The counts are the module's `ttg.threads-per-warp`, `ttg.num-warps` and `ttg.num-ctas`.
    A function's own `ttg.num-warps` overrides the module's, and a partition of
    `ttg.warp_specialize` has the warps of its `num_warps`. A callee runs on the warps of each
    caller.

    To fix it, rebuild the encoding when moving an op to another partition or changing a count. A
    count that the module does not state is not checked. Nor are `arith` and `scf` ops,
    `amdg.extract_slice` and `amdg.concat`: their values are checked at the ops that make and use
    them.
    """
    faults: dict[object, tuple[Op, TensorType, str, Sizes]] = {}
    for sizes, forms in _scopes(module):
        used = frozenset().union(*set(map(_thread_counts, forms)))
        wrong = {(name, count) for name, count in used if name in sizes and count != sizes[name][0]}
        for op in sorted(forms.values(), key=lambda op: op.line) if wrong else ():
            for type_ in _threaded_types(op.form):
                for name, _ in sorted(wrong & _counts_of(type_)):
                    faults.setdefault((type_.encoding, name, sizes[name]), (op, type_, name, sizes))
    for op, type_, name, sizes in faults.values():
        size, setter = sizes[name]
        unit = _SIZES[name][1]
        claim = f"is laid out for {layout_of(type_).count(name)} {unit}, where there are {size}"
        origin = Excerpt.of(module.source, setter.line, f"this sets {size} {unit}")
        yield _finding("layout-thread-count", module, op, type_, claim, origin)
    context.proved["layout-thread-count"] += not faults


@remembered(50_000)
def _thread_counts(form: Form) -> frozenset[tuple[str, int]]:
    return frozenset().union(*map(_counts_of, _threaded_types(form)))


@remembered()
def _counts_of(type_: TensorType) -> frozenset[tuple[str, int]]:
    return frozenset((name, layout_of(type_).count(name)) for name in _SIZES)


def _threaded_types(form: Form) -> list[TensorType]:
    if not form.name.startswith(WITH_THREAD_COUNTS) or spec_of(form.name).any_thread_count:
        return []
    types = dict.fromkeys(form.operand_types + form.result_types)
    return [type_ for type_ in types if isinstance(type_, TensorType) and _has_layout(type_)]


@remembered()
def _has_layout(type_: Type) -> bool:
    try:
        layout_of(type_)
    except NoLayoutError:
        return False
    return True


def _scopes(module: Module) -> Iterator[tuple[Sizes, Mapping[Form, Op]]]:
    """The forms that run under each set of counts, each with its first op."""
    sizes = _stated(module.root, module.attributes)
    if not any(map(_sets_sizes, module.region_ops[1:])):
        yield sizes, module.forms
        return
    pending: list[tuple[Sizes, Iterable[Op]]] = [(sizes, [module.root])]
    called = set()
    while pending:
        sizes, outermost = pending.pop()
        ops = list(outermost)
        for op in ops:
            call = op.form.meaning
            callee = module.functions.get(call.callee) if isinstance(call, Call) else None
            if callee and (key := (callee, sizes.get("warp", [0])[0])) not in called:
                called.add(key)
                ops += [each for block in callee.blocks for each in block.ops]
            for number, region in enumerate(op.regions):
                inner = [each for block in region for each in block.ops]
                if changes := _changes(op, number):
                    pending.append((sizes | changes, inner))
                else:
                    ops += inner
        yield sizes, {op.form: op for op in reversed(ops)}


def _sets_sizes(op: Op) -> bool:
    return "ttg.num-warps" in op.form.attributes or _is_specialized(op)


def _is_specialized(op: Op) -> bool:
    return isinstance(op.form.meaning, Fork)


def _changes(op: Op, region: int) -> Sizes:
    if not _is_specialized(op):
        return _stated(op, op.form.attributes)
    warps = op.form.attributes.get("partitionNumWarps")
    if isinstance(warps, tuple) and 0 < region <= len(warps):
        return _stated(op, {"ttg.num-warps": warps[region - 1]})
    return {}


def _stated(op: Op, attributes: Mapping[str, Any]) -> Sizes:
    found = {name: attributes.get(key) for name, (key, _) in _SIZES.items()}
    return {name: (size, op) for name, size in found.items() if isinstance(size, int)}


def _finding(
    rule: str, module: Module, op: Op, type_: ShapedType, claim: str, *more: Excerpt
) -> Finding:
    return Finding(
        rule,
        Verdict.REFUTED,
        f"{type_.erased} {claim}",
        (module.excerpt(op, "first used here"), *more),
        notes=(f"encoding: {short_spelling(type_.encoding)}",),
        counterexample={"type": str(type_)},
    )
