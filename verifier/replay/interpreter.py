"""Runs a function, one op at a time. `verifier.replay.handlers` implements the ops' primitives."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from verifier.core.caches import remembered
from verifier.encodings.gf2 import Matrix
from verifier.ir.module import Form, Module, Op, Region, Value
from verifier.ir.types import ShapedType, Type, shape_of
from verifier.ops.attributes import has_axis_claims
from verifier.ops.meanings.control_flow import Forwarding, If, Yield
from verifier.ops.meanings.on_tensors import Constant
from verifier.ops.spec import Meaning
from verifier.replay.budget import LARGEST_TILE, Budget
from verifier.replay.decisions import Decisions
from verifier.replay.global_memory import Memory
from verifier.replay.number_formats import Array, from_numbers
from verifier.replay.promises import BROKEN_PROMISE, keeps_promises
from verifier.replay.steps import ConcreteStep, UndefinedStep, VisibleEvent
from verifier.replay.stops import NotModelledError, UndefinedError, UnknownValueError
from verifier.replay.support import is_opaque
from verifier.replay.tensors import Descriptor, Tensor, combined

if TYPE_CHECKING:
    from verifier.replay.allocations import Allocation
    from verifier.replay.handlers.partitions import Turns
    from verifier.replay.pending import Pending
    from verifier.replay.placement import PlacedRange
    from verifier.replay.sampling import Sampler

# What numpy and Python raise on wrong ranks, missing attributes and the like.
ILL_FORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, RecursionError)


class Strictness(NamedTuple):
    """What a run makes of undefined behaviour.

    stops:         it ends the run; else the run keeps its first `fault` and goes on with junk
    may_speculate: a pure op is at no fault, though its result is junk
    is_ordinary:   no integer of the input is negative or huge, which passes do not reckon with
    is_modest:     offsets are assumed not to overflow, and nor do loop bounds
    may_be_all_nan: a maximum or a minimum may be taken over NaNs alone
    """

    stops: bool = True
    may_speculate: bool = False
    is_ordinary: bool = True
    is_modest: bool = False
    may_be_all_nan: bool = True


STRICT = Strictness()


class Jump(NamedTuple):
    """What a branch gives in place of results: the next block, and its arguments."""

    label: str
    arguments: list[Any]


class DivergenceError(Exception):
    """The lanes of a scalar region take different branches. `lanes` go with the first lane."""

    def __init__(self, lanes: Array) -> None:
        self.lanes = lanes


class TrapError(Exception):
    """An assertion failed, which ends the run."""


Primitive = TypeVar("Primitive", bound=Meaning)
Handler: TypeAlias = Callable[[ConcreteStep, Primitive], Sequence[Any]]
HANDLERS: dict[type, Handler[Any]] = {}


def runs(*kinds: type[Primitive]) -> Callable[[Handler[Primitive]], Handler[Primitive]]:
    """Register the function that gives the results of these primitives."""

    def register(handler: Handler[Primitive]) -> Handler[Primitive]:
        HANDLERS.update(dict.fromkeys(kinds, handler))
        return handler

    return register


def handler_of(meaning: Meaning | None) -> Handler[Any]:
    return HANDLERS.get(type(meaning), opaque)


class ConcreteRun:
    """One execution of a function, on numbers.

    grid:      the program's id on each axis, and then the number of programs on each
    buffer_ends: the `Memory.ends` of the before, beyond which a load is undefined
    orders:    the order to give an op that may reorder, in place of its real one
    rival:     the other side's `Decisions`; without them, rounding errors are not counted
    sampler:   makes large tensors lazy; without it, each op computes all of its elements
    """

    keeps_trace = False

    def __init__(
        self,
        module: Module,
        memory: Memory,
        grid: Sequence[Sequence[int]],
        *,
        strictness: Strictness = STRICT,
        buffer_ends: Mapping[int, tuple[int, int]] | None = None,
        orders: Mapping[Op, Matrix] | None = None,
        rival: Decisions | None = None,
        budget: Budget | None = None,
        sampler: Sampler | None = None,
    ) -> None:
        self.module = module
        self.memory = memory
        self.grid = grid
        self.strictness = strictness
        self.buffer_ends = buffer_ends
        self.fault: UndefinedStep | None = None
        self.broken_promises: dict[Value, ConcreteStep] = {}  # with the steps that made them
        self.spoiled: dict[ConcreteStep, UndefinedStep] = {}  # reads that gave poison, and why
        self.orders = orders or {}
        self.budget = budget or Budget.of(module)
        self.sampler = sampler
        self.events: list[VisibleEvent] = []
        self.arguments: Sequence[Any] = ()
        self.returned: Sequence[Any] = ()
        self.trapped = self.is_finished = False
        self.is_concurrent = False
        self.opaque: list[str] = []
        self.comparisons: list[ConcreteStep] = []
        self.decisions: list[Tensor] = []
        self.converts_floats = False
        self.may_divide_by_zero = False  # a divisor was poison or unknown
        self.rival = rival
        self.calls: set[Op] = set()  # the functions that are running
        self.tensor_maps: dict[int, Descriptor] = {}  # by address
        self.has_scratch = False
        self.placed: dict[Op, tuple[PlacedRange, Allocation]] = {}
        self.turns: Turns | None = None
        self.pending: Pending | None = None
        self.values: dict[Hashable, Any] = {}
        self.step: ConcreteStep
        self.lane_count = 0  # not zero within a scalar region

    def start(self, function: Op, arguments: Sequence[Any]) -> None:
        self.arguments = arguments
        try:
            with np.errstate(all="ignore"):
                self.returned = self.region(function.regions[0], arguments)
        except TrapError:
            self.trapped = True
        self.is_finished = True

    def release(self) -> None:
        """Free the arrays now. Steps refer back to their run, which would keep them a while."""
        vars(self).clear()

    def region(self, region: Region, arguments: Sequence[Any]) -> list[Any]:
        """The operands of the terminator that leaves the region."""
        values, block = self.values, region[0]
        perform = self.sampler.perform if self.sampler else self.execute
        while True:
            values.update(zip(block.arguments, arguments, strict=True))
            results: Sequence[Any] = ()
            for op in block.ops:
                try:
                    step = self.step = ConcreteStep(
                        self, op, [values[value] for value in op.operands]
                    )
                    results = step.results = perform(step)
                    if op.results:
                        values.update(zip(op.results, results, strict=True))
                except ILL_FORMED as error:
                    raise NotModelledError(f"{op.name} is ill-formed") from error
            if not isinstance(results, Jump):
                return list(results)
            block = {block.label: block for block in region}[results.label]
            arguments = results.arguments

    def execute(self, step: ConcreteStep) -> Sequence[Any]:
        form = step.op.form
        handler, size, has_promises = _plan(form)
        self.budget.spend((step.size or size) + self.lane_count, ops=1)
        results = handler(step, form.meaning)
        if has_promises:
            for value, result in zip(step.op.results, results, strict=True):
                self.promise(step, form.attributes, value, result)
        return results

    def promise(
        self, step: ConcreteStep, claims: Mapping[str, Any], value: Value, held: Any
    ) -> None:
        """Hold a value to its hints. A run that goes on blames only the accesses they break."""
        if keeps_promises(claims, held, value.type.scalar):
            self.broken_promises.pop(value, None)
        elif self.strictness.stops:
            raise UndefinedError(BROKEN_PROMISE)
        else:
            self.broken_promises[value] = step

    def note(self, step: ConcreteStep) -> None:
        """Record a step that gives a value. Only a run that keeps a trace does so."""

    def lanewise(self, region: Region, arguments: Sequence[Tensor]) -> list[Tensor]:
        """Run a region of scalar ops on all elements of `arguments` at once."""
        shape, outer = arguments[0].shape, self.lane_count
        self.lane_count = arguments[0].data.size
        try:
            return [result.spread(shape) for result in self.region(region, arguments)]
        except DivergenceError as divergence:
            lanes = divergence.lanes
            place = np.argsort(np.argsort(~lanes, axis=None, kind="stable")).reshape(shape)
            parts = [
                self.lanewise(region, [x[part] for x in arguments]) for part in (lanes, ~lanes)
            ]
            return [
                combined(lambda *planes: np.concatenate(planes)[place], *halves)
                for halves in zip(*parts, strict=True)
            ]
        finally:
            self.lane_count = outer

    def undefined(
        self, reason: str, *causes: tuple[ConcreteStep, str], may_be_excused: bool = True
    ) -> None:
        """Report that the present step is undefined. A step that only computes may be excused."""
        if self.strictness.stops:
            raise UndefinedError(reason)
        is_excused = may_be_excused and self.strictness.may_speculate
        if not (self.fault or (is_excused and _only_computes(self.step.op))):
            self.fault = UndefinedStep(self.step, reason, causes)

    def certain(self, tensor: Tensor) -> Array:
        """The data of an address, mask or condition, on which the course of the run rests."""
        if tensor.doubt is not None:
            raise UnknownValueError(f"{self.step.op.name} depends on a value that is not known")
        if tensor.poison is not None:
            self.undefined(f"{self.step.op.name} depends on poison")
        return tensor.data

    def number(self, tensor: Tensor) -> int:
        """The integer in a scalar, which must be `certain`."""
        data = self.certain(tensor)
        if not data.ndim:
            return int(data)
        first = data.flat[0]
        if (data != first).any():
            raise DivergenceError(data == first) if self.lane_count else ValueError("not a scalar")
        return int(first)

    def poison(self, shape: tuple[int, ...], element: Type) -> Tensor:
        return Tensor(np.broadcast_to(junk(element), shape), poison=True)

    def load(self, addresses: Array, element: Type) -> Tensor:
        self.budget.spend(4 * len(addresses) * self.memory.cells_in(element), ops=4)
        if self.keeps_trace:
            writes = np.unique(self.memory.last_writes(addresses, element))
            self.step.writers = [self.memory.writes[at].writer for at in writes[writes >= 0]]
        return self.memory.load(addresses, element)

    def store(self, addresses: Array, values: Tensor, element: Type) -> None:
        self.budget.spend(8 * len(addresses) * self.memory.cells_in(element), ops=8)
        self.memory.store(addresses, values, element, self.step)


def _only_computes(op: Op) -> bool:
    """An `if` whose branches only compute is a selection, which MLIR lets a pass speculate."""
    if isinstance(op.form.meaning, If):
        inner = (each for region in op.regions for block in region for each in block.ops)
        return all(isinstance(each.form.meaning, Yield) or _only_computes(each) for each in inner)
    return not (op.form.spec.effect or isinstance(op.form.meaning, Forwarding))


@remembered()
def junk(element: Type) -> Array:
    """What poison holds: a number that no padding or identity is likely to be."""
    return from_numbers(-88, element)


@remembered()
def _plan(form: Form) -> tuple[Handler[Any], int, bool]:
    """What all ops of a form share: the handler, the work in elements, and whether it promises."""
    types = form.operand_types + form.result_types
    sizes = [abs(type_.size) for type_ in types if isinstance(type_, ShapedType)]
    size = max(sizes, default=0)
    is_free = isinstance(form.meaning, Forwarding | Constant) and size <= LARGEST_TILE
    return handler_of(form.meaning), 0 if is_free else size, has_axis_claims(form.attributes)


def opaque(step: ConcreteStep, _: object = None) -> list[Tensor]:
    """Unknown results, on which no witness can rest, for a pure op that is not modelled."""
    if not is_opaque(step.op.form):
        raise NotModelledError(f"{step.op.name} is not modelled")
    step.run.opaque.append(step.op.name)
    types = step.op.form.result_types
    return [
        Tensor(np.broadcast_to(junk(type_.scalar), shape_of(type_)), doubt=np.inf)
        for type_ in types
    ]
