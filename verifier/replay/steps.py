"""One execution of an op, and what a run records of it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from verifier.core.wording import spell_shape
from verifier.ir.module import Op
from verifier.ir.types import Shape, Type
from verifier.ops.signature import Operand
from verifier.replay.number_formats import Array
from verifier.replay.stops import UndefinedError
from verifier.replay.tensors import Tensor

if TYPE_CHECKING:
    from verifier.replay.interpreter import ConcreteRun


class ConcreteStep:
    """One execution of an op: on whole tensors, or for some `positions`, at a cost of `size`.

    A run that keeps a trace also notes the `writers` of the memory that the step reads, and what
    the step has `written`, with its element type. A store has `lanes`: their mask and addresses.
    """

    writers: Sequence[ConcreteStep] = ()
    written: Tensor | None = None
    written_as: Type
    lanes: tuple[Array, Array] | None = None

    def __init__(self, run: ConcreteRun, op: Op, operands: list[Any]) -> None:
        self.run = run
        self.op = op
        self.operands = operands
        self.results: Sequence[Any] = ()
        self.positions: Array | None = None
        self.size = 0

    def __getitem__(self, operand: Operand) -> Any:
        return self.operands[operand]

    def all(self, operands: Sequence[Operand]) -> list[Any]:
        return [self.operands[operand] for operand in operands]

    def numbers(self, operands: Sequence[Operand]) -> tuple[int, ...]:
        return tuple(map(self.run.number, self.all(operands)))

    def is_enabled(self, flag: Operand | None) -> bool:
        """Whether an optional flag is absent or true."""
        return flag is None or self.run.number(self.operands[flag]) != 0

    def type_of(self, operand: Operand) -> Type:
        return self.op.form.operand_types[operand]

    def common_shape(self, *shapes: Shape) -> Shape:
        """The shape that all of these must be, or else the op is undefined."""
        if len(set(shapes)) > 1:
            spelt = " and ".join(spell_shape(shape) for shape in dict.fromkeys(shapes))
            raise UndefinedError(f"{self.op.name} has the shapes {spelt}")
        return shapes[0]

    @property
    def result_type(self) -> Any:
        return self.op.form.result_types[0]

    def tokens(self, after: int = 0) -> list[None]:
        """Values for the results past the first `after`, which only order other ops."""
        return [None] * (len(self.op.results) - after)


class VisibleEvent(NamedTuple):
    """An atomic, a volatile load, a print or a failed assertion. Each can be seen outside."""

    kind: str
    step: ConcreteStep
    addresses: Array
    values: tuple[Tensor, ...] = ()


class UndefinedStep(NamedTuple):
    """A step whose behaviour is undefined. `causes` are earlier steps, each with a remark."""

    step: ConcreteStep
    reason: str
    causes: tuple[tuple[ConcreteStep, str], ...] = ()
