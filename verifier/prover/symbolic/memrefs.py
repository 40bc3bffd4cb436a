"""What each op does to the tiles and memrefs of a `MemrefRun`."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import Any

from verifier.ir.module import Op, Value
from verifier.ir.types import (
    DYNAMIC,
    I1,
    I64,
    MemRefType,
    Type,
    contents_of,
    shape_of,
)
from verifier.ops.attributes import significant, unread
from verifier.ops.meanings.control_flow import Assume
from verifier.ops.meanings.on_memrefs import (
    Alloc,
    Cast,
    Contraction,
    Copy,
    Empty,
    Fill,
    Generic,
    Get,
    Insert,
    Matmul,
    Nest,
    OnBox,
    OnNest,
    Position,
    Reinterpret,
    Reshape,
    Set,
    Snapshot,
    Spread,
    Subview,
    strides_of,
)
from verifier.ops.meanings.on_tensors import Constant, Map, Poison, Select
from verifier.ops.outlines import outline
from verifier.ops.scalars import DIVISIONS
from verifier.ops.spec import Meaning
from verifier.prover.kernel import heads
from verifier.prover.kernel.heads import head_of
from verifier.prover.kernel.space import index
from verifier.prover.kernel.terms import Term, poison
from verifier.prover.symbolic import boxes
from verifier.prover.symbolic.allocs import other_readers
from verifier.prover.symbolic.boxes import ZERO, Box
from verifier.prover.symbolic.elements import constant_of, scalar_head_of
from verifier.prover.symbolic.functions import Execution, execution_in
from verifier.prover.symbolic.hazards import Risk
from verifier.prover.symbolic.memref_run import MemrefRun, may_be_called, runs
from verifier.prover.symbolic.state import ALIVE, GLOBAL, NotModelledError
from verifier.prover.symbolic.tensors import can_divide
from verifier.prover.symbolic.tiles import Memref, Tile, known, packed, unpacked


def execution_on_memrefs(run: MemrefRun) -> Execution:
    """Run the function on unknown arguments."""
    function = run.op = run.function
    if len(function.regions[0]) != 1 or not function.regions[0][0].ops:
        raise NotModelledError("only a function of one block is modelled", function)
    parameters = function.regions[0][0].arguments
    # A caller within the module may pass poison, and a view that cannot all be read.
    is_called = may_be_called(run.module, function.form.attributes["sym_name"])
    if is_called:
        run.memory[GLOBAL] = run.terms.make(head_of(heads.Opaque, None, "caller's memory"), ())
    arguments = [_argument(run, n, each.type, is_called) for n, each in enumerate(parameters)]
    return execution_in(run, function, arguments)


def _argument(run: MemrefRun, position: int, type_: Type, is_called: bool) -> Term:
    whole = run.terms.make(head_of(heads.Argument, type_, position, 0), ())
    if is_called:
        whole = run.terms.make(head_of(heads.Opaque, type_, "passed"), (whole,))
    value = unpacked(run.space, whole)
    _not_negative(run, value.shape)
    if not (isinstance(type_, MemRefType) and isinstance(value, Memref)):
        return whole
    layout = strides_of(type_)
    if layout is None:
        raise NotModelledError(f"the layout of {type_} is not modelled", run.function)
    steps = zip((layout.offset, *layout.steps), value.numbers[1:], strict=False)
    offset, *strides = [unknown if step is None else index(step) for step, unknown in steps]
    strides = strides if type_.encoding else boxes.contiguous(run.space, value.shape)
    view = Memref.flat(value.buffer, offset, strides, value.shape, type_.element)
    if DYNAMIC not in type_.shape and not is_called:
        run.read(view)  # the caller promises that all of it can be read
    return packed(run.space, view, type_)


@runs(Assume)
def _assume(run: MemrefRun, op: Op, operands: list[Any], _: Assume) -> list[Tile]:
    run.require(operands[0].element, risk=Risk.PROMISE)
    return []


@runs(Meaning)
def _pointwise(
    run: MemrefRun, op: Op, operands: list[Any], meaning: Meaning
) -> list[Tile | Memref]:
    """Any op that computes each element by itself, whether or not its meaning is known."""
    space, form, result = run.space, op.form, _result_type(op)
    if unread(form) and not isinstance(meaning, Map):
        meaning = Meaning()  # only the head of a scalar op holds its other attributes
    if isinstance(meaning, Select) and not operands[0].shape:
        arms = (run.values[arm] for arm in op.operands[1:])
        return [unpacked(space, space.select(operands[0].element, *arms))]
    shape = operands[0].shape if operands else tuple(map(index, shape_of(result)))
    for operand in operands:
        run.require_equal(operand.shape, shape)
    elements = tuple(operand.element for operand in operands)
    if isinstance(meaning, Select):
        return [Tile(shape, space.select(*elements))]
    if isinstance(meaning, Poison):
        return [Tile(shape, poison(contents_of(result)))]
    if isinstance(meaning, Constant) and (term := constant_of(form, meaning)):
        return [Tile(shape, term)]
    if isinstance(meaning, Map):
        if meaning.op in DIVISIONS:
            with run.over(shape):
                run.require(*can_divide(space, meaning.op, *elements), risk=Risk.DIVISION)
        is_nonlinear = meaning.op.domain == "int" and any(
            word in meaning.op.name for word in ("mul", "div", "rem")
        )
        is_costly = bool(shape) and is_nonlinear
        run.is_approximate |= is_costly
        if run.reading.is_exact or not is_costly:
            return [Tile(shape, run.terms.apply(scalar_head_of(form, meaning), elements))]
    key = form.name, significant(form), form.operand_types, result
    head = head_of(heads.Function, contents_of(result), key)
    args = elements or tuple(space.axes(len(shape)))
    element = run.terms.make(head, args)
    if unread(form):  # a flag, such as `nsw`, may make poison
        is_kept = run.terms.make(head_of(heads.Function, I1, (key, "flags hold")), args)
        element = space.select(is_kept, element, poison(contents_of(result)))
    return [Tile(shape, element)]


def _result_type(op: Op) -> Any:
    return op.form.result_types[0]


def _not_negative(run: MemrefRun, sizes: Sequence[Term]) -> None:
    run.require(*(run.space.compute("sle", ZERO, size) for size in sizes))


def _poison(run: MemrefRun, op: Op, operands: list[Any]) -> Tile:
    type_, given = _result_type(op), iter(operands)
    shape = tuple(next(given).element if n == DYNAMIC else index(n) for n in type_.shape)
    _not_negative(run, shape)
    return Tile(shape, poison(type_.element))


@runs(Empty)
def _empty(run: MemrefRun, op: Op, operands: list[Any], _: Empty) -> list[Tile]:
    return [_poison(run, op, operands)]


@runs(Alloc)
def _alloc(run: MemrefRun, op: Op, operands: list[Any], _: Alloc) -> list[Memref]:
    contents, alloc, type_ = _poison(run, op, operands), op.results[0], _result_type(op)
    if alloc in run.allocs:
        run.fill(alloc, contents)
        return [boxes.whole(alloc, contents.shape, type_.element)]
    # Code that is given the buffer can tell the stack from the heap, and its alignment.
    key = op.name, significant(op.form), type_
    event = run.event(head_of(heads.Event, None, key), *contents.shape)
    buffer = run.terms.make(head_of(heads.Opaque, I64, "alloc"), (event,))
    strides = boxes.contiguous(run.space, contents.shape)
    return [Memref.flat(buffer, ZERO, strides, contents.shape, type_.element)]


@runs(Cast)
def _cast(run: MemrefRun, op: Op, operands: list[Any], _: Cast) -> list[Any]:
    pairs = zip(_result_type(op).shape, operands[0].shape, strict=True)
    shape = tuple(size if claimed == DYNAMIC else index(claimed) for claimed, size in pairs)
    run.require_equal(shape, operands[0].shape)
    return [operands[0]._replace(shape=shape)]


@runs(Reinterpret)
def _reinterpret(run: MemrefRun, op: Op, operands: list[Any], view: Reinterpret) -> list[Memref]:
    """It is address arithmetic only: the result may start below zero and overlap itself."""
    (offset,), sizes, strides, _ = _box(operands, view)
    _not_negative(run, sizes)
    run.branch_on(offset, *strides)
    source = operands[0]
    return [Memref.flat(source.buffer, offset, strides, sizes, source.element_type)]


def _box(operands: list[Any], meaning: OnBox) -> Box:
    offsets, sizes, strides = meaning.box.numbers(index, lambda operand: operands[operand].element)
    return Box(offsets, sizes, strides, meaning.box.kept)


def _part(run: MemrefRun, op: Op, box: Box, whole: Tile | Memref) -> Memref:
    are_forward = [run.space.compute("slt", ZERO, stride) for stride in box.strides]
    run.require(*are_forward, risk=Risk.BACKWARD)
    # The model is wrong past a backward stride, so no later hazard may rule that stride out.
    run.memory[ALIVE] = run.terms.within(run.memory[ALIVE], run.space.all_of(are_forward))
    run.require(boxes.fits(run.space, box, whole.shape))
    may_escape = isinstance(whole, Memref) and isinstance(whole.buffer, Term)
    if isinstance(whole, Tile):
        whole = boxes.whole(whole.element, whole.shape, contents_of(op.form.operand_types[0]))
    return boxes.narrowed(run.space, whole, box, may_escape)


@runs(Subview)
def _slice(run: MemrefRun, op: Op, operands: list[Any], view: Subview) -> list[Tile | Memref]:
    source = operands[0]
    part = _part(run, op, _box(operands, view), source)
    return [boxes.read(run.space, source, part) if isinstance(source, Tile) else part]


@runs(Get)
def _get(run: MemrefRun, op: Op, operands: list[Any], get: Get) -> list[Tile]:
    return [run.read(*_slice(run, op, operands, Subview(get.box)))]


@runs(Insert, Set)
def _put(run: MemrefRun, op: Op, operands: list[Any], write: OnBox) -> list[Tile]:
    source, target = operands[:2]
    part = _part(run, op, _box(operands, write), target)
    run.require_equal(source.shape, part.shape)
    if isinstance(target, Tile):
        return [boxes.written(run.space, target, part, source.element)]
    run.write(part, source.element)
    return []


@runs(Copy)
def _copy(run: MemrefRun, op: Op, operands: list[Any], _: Copy) -> list[Tile]:
    source, target = operands
    run.require_equal(source.shape, target.shape)
    run.copied_sizes += [size for size in target.shape if known(size) is None]
    if isinstance(source, Memref) and _may_overlap(source, target):
        places = (boxes.place_in_buffer(run.space, view) for view in (source, target))
        buffers = (view.buffer for view in (source, target) if isinstance(view.buffer, Term))
        with run.over(target.shape):
            run.require(run.permitted("apart", *buffers, *chain(*places), *target.shape))
    run.write(target, run.read(source).element)
    return []


def _may_overlap(source: Memref, target: Memref) -> bool:
    """A copy becomes a `memcpy` or a plain loop, so it is undefined if its sides overlap."""
    are_shared = isinstance(source.buffer, Term) and isinstance(target.buffer, Term)
    return are_shared or source.buffer is target.buffer


@runs(Fill)
def _fill(run: MemrefRun, op: Op, operands: list[Any], _: Fill) -> list[Tile]:
    padding, target = operands
    if isinstance(target, Tile):
        return [Tile(target.shape, padding.element)]
    run.write(target, padding.element)
    return []


@runs(Snapshot)
def _snapshot(
    run: MemrefRun, op: Op, operands: list[Any], snapshot: Snapshot
) -> list[Tile | Memref]:
    (view,) = operands
    run.snapshots[op.results[0]] = view
    tensor, alloc = run.read(view), view.buffer
    # The flags are promises. Unless they are plainly kept, the before must make them too.
    is_private = isinstance(alloc, Value)
    others = other_readers(run.function, op, run.allocs) if is_private else None
    is_alone = others is not None and not any(others)
    about = () if is_private else (run.values[op.operands[0]],)
    promises = [("restrict", snapshot.is_restrict)] * (not is_alone or not snapshot.is_restrict)
    promises += [("writable", True)] * (not is_alone and snapshot.is_writable)
    for promise in promises:
        run.require(run.permitted((promise, others, view.element_type), *about), risk=Risk.PROMISE)
    if not isinstance(alloc, Value):
        # Any view of global memory may overlap this one, so no access may pass the op or repeat it.
        run.event(head_of(heads.Event, None, op.name), *about)
    elif snapshot.is_writable and not run.reading.is_alias:
        if not is_alone:
            run.overwrite(alloc)
        elif run.reading.spoils:
            run.write_off(view)  # so that no later iteration may rely on what the buffer held
    return [tensor]


@runs(Reshape)
def _reshape(run: MemrefRun, op: Op, operands: list[Any], reshape: Reshape) -> list[Tile]:
    source: Any = op.form.operand_types[0]
    shape = _result_type(op).shape
    if reshape.shape is not None:
        given = [
            run.space.placed(operands[reshape.shape].element, [index(d)]) for d in range(len(shape))
        ]
        sizes = [run.space.compute("extsi", size, type_=ZERO.head.type) for size in given]
        run.require_equal(sizes, [*map(index, shape)])
    return [boxes.reshaped(run.space, operands[0], source.shape, shape)]


@runs(Position)
def _position(run: MemrefRun, op: Op, operands: list[Any], position: Position) -> list[Tile]:
    return [Tile((), run.space.axis(position.loop))]


def _over_loops(run: MemrefRun, op: Op, operands: list[Any], nest: Nest) -> list[Term]:
    """Each operand's element, with the axes standing for the op's loops."""
    space = run.space
    for sizes in nest.sizes([operand.shape for operand in operands]):
        run.require_equal(sizes[1:], sizes[:-1])
    return [
        space.placed(
            operand.element, [ZERO if loop is None else space.axis(loop) for loop in access]
        )
        for operand, access in zip(operands, nest.accesses, strict=True)
    ]


@runs(Spread)
def _move(run: MemrefRun, op: Op, operands: list[Any], spread: Spread) -> list[Tile]:
    return [Tile(operands[1].shape, _over_loops(run, op, operands, spread.nest)[0])]


@runs(Generic)
def _generic(run: MemrefRun, op: Op, operands: list[Any], generic: Generic) -> list[Tile]:
    shape, elements = operands[-1].shape, _over_loops(run, op, operands, generic.nest)
    with run.over(shape):
        results = run.block(op.regions[0][0], elements)
    if generic.has_claim:
        arrays = (boxes.array(run.space, Tile(shape, element)) for element in results)
        run.require(run.permitted(significant(op.form), *arrays), risk=Risk.PROMISE)
    return [Tile(shape, element) for element in results]


@runs(Contraction, Matmul)
def _contract(run: MemrefRun, op: Op, operands: list[Any], meaning: OnNest) -> list[Tile]:
    """The results are unknown functions of the inputs. `kernel.laws` says of which elements."""
    space, nest, (key, inputs) = run.space, meaning.nest, outline(op)
    captured = inputs[len(operands) :]
    loops = tuple(sizes[0] for sizes in nest.sizes([operand.shape for operand in operands]))
    elements = [*_over_loops(run, op, operands, nest), *[run.values[value] for value in captured]]
    arrays = tuple(
        boxes.array(space, Tile(loops if n < nest.inputs else loops[: nest.rank], element))
        for n, element in enumerate(elements)
    )
    if any(getattr(inner.form.meaning, "op", None) in DIVISIONS for inner in op.walk()):
        run.require(run.permitted(key, *arrays), risk=Risk.DIVISION)
    results, is_strict = [], _is_strict(op, captured)
    for number, type_ in enumerate(op.form.result_types):
        head = head_of(heads.Contraction, type_, (key, number), nest.rank, is_strict)
        results.append(Tile(operands[-1].shape, space.element(space.make(head, arrays))))
    return results


def _is_strict(op: Op, captured: Sequence[Value]) -> bool:
    """Whether a contraction's one result is computed from all its inputs, with no select."""
    if not op.regions:
        return True
    (block,) = op.regions[0]
    used = set(block.ops[-1].operands)
    for inner in reversed(block.ops):
        if not (used.isdisjoint(inner.results) or isinstance(inner.form.meaning, Select)):
            used.update(inner.operands)
    return len(op.results) == 1 and used.issuperset([*block.arguments, *captured])
