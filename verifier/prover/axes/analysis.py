"""Decides claims on the elements of a module's tensors.

Facts come first, and settle what Triton's own analysis gets right. Z3 takes what they leave. A
claim is refuted only by a run of the module on plain numbers.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice

from verifier.core.assumptions import Assumption, Assumptions
from verifier.core.findings import Verdict
from verifier.core.integers import signed_limits
from verifier.core.solver import Answer, Solver
from verifier.encodings import gf2
from verifier.encodings.layout import LinearLayout
from verifier.ir.module import Module, Op, Value
from verifier.ops.meanings.on_memory import Exchange, Update
from verifier.prover.axes import nodes
from verifier.prover.axes.decisions import PROVED, Decision, undecided
from verifier.prover.axes.feasibility import Feasibility
from verifier.prover.axes.graph import Graph
from verifier.prover.axes.graph_reader import graph_of
from verifier.prover.axes.inference import (
    Inference,
    KnownRange,
    Premises,
    bounds_in,
    grid_divisor,
    is_given_integer,
)
from verifier.prover.axes.inputs import Inputs, from_model, sampled
from verifier.prover.axes.nodes import Node
from verifier.prover.axes.plain_runs import is_plain_run
from verifier.prover.axes.requirements import (
    IndexSet,
    Multiple,
    Question,
    Requirement,
    Spaced,
    anything,
    first_bits,
    hint_requirements,
    is_true,
)
from verifier.prover.axes.transfer import SIGNED_DIVISIONS

_WIDEST_ACCESS = 16  # bytes; a longer vector is split
_WORD = 4  # bytes
_EARLY_SAMPLES, _LATE_SAMPLES = 4, 24
_SMALL_INPUT = 4096
_NOT_UNDERSTOOD = undecided("its operands are not understood")


class AxisAnalysis:
    """The claims on one module. A witness keeps the promises of `before`, if that is given.

    Unless it `trusts_new_arithmetic`, only ops that `before` has too are taken not to overflow.
    """

    def __init__(
        self,
        module: Module,
        solver: Solver,
        assumptions: Assumptions,
        before: Module | None = None,
        trusts_new_arithmetic: bool = True,
    ) -> None:
        self._trusts_new_arithmetic = trusts_new_arithmetic
        self._module, self._before = module, before
        self._solver, self._assumptions = solver, assumptions
        self._inferences: dict[Premises, Inference] = {}
        self._decided: dict[object, Decision] = {}

    @cached_property
    def graph(self) -> Graph:
        return graph_of(self._module)

    @cached_property
    def feasibility(self) -> Feasibility:
        return Feasibility(self.graph, self._solver)

    def vector_access(self, op: Op, layout: LinearLayout, width: int) -> Decision:
        """Whether each thread can access each `width` registers of its own at once."""
        question = self.vector_question(op, layout, width)
        return self.decide(question) if question else _NOT_UNDERSTOOD

    def vector_question(self, op: Op, layout: LinearLayout, width: int) -> Question | None:
        """The mask is constant, the addresses are consecutive, and the first pointer is aligned."""
        access, registers = self.graph.access_of(op), layout.bases.get("register", ())
        if access is None or access.addresses.bits != layout.element_bits:
            return None
        if not gf2.is_power_of_two(width) or gf2.log2(width) > len(registers):
            return None
        inner, mask = registers[: gf2.log2(width)], access.mask
        firsts = _other_bases(layout) + registers[len(inner) :]
        node, unit = (access.offsets, 1) if access.offsets else (access.addresses, access.size)
        masks: list[Requirement] = []
        addresses: list[Requirement] = []
        for n, basis in enumerate(inner):
            elements = IndexSet(firsts + inner[:n])
            if mask:
                fault = "the mask changes within a vector"
                masks.append(Spaced(mask, elements, None, fault, basis, 0))
            fault = "the addresses of a vector are not consecutive"
            addresses.append(Spaced(node, elements, mask, fault, basis, unit << n))
        # A buffer op may be misaligned, unless it is an atomic on several elements of one word.
        is_packed = isinstance(op.form.meaning, Update | Exchange) and access.size < _WORD
        if inner and (is_packed or not access.offsets):
            size = min(width * access.size, _WORD if access.offsets else _WIDEST_ACCESS)
            fault = f"a vector is not aligned to {size} bytes"
            addresses.append(
                Multiple(access.addresses, IndexSet(firsts), mask, fault, gf2.log2(size))
            )
        return Question(op, (*masks, *addresses), layout.shape, layout)

    def consecutive_addresses(self, op: Op, layout: LinearLayout, width: int) -> Decision:
        """Whether each `width` registers have consecutive addresses, whatever the mask is."""
        question = self.vector_question(op, layout, width)
        if not question:
            return _NOT_UNDERSTOOD
        steps = [
            each for each in question.requirements if isinstance(each, Spaced) and each.distance
        ]
        # Only a fault at an element that is accessed is a witness.
        always = question._replace(requirements=tuple(replace(each, mask=None) for each in steps))
        decision = self.decide(always)
        if decision.verdict is not Verdict.REFUTED:
            return decision
        masked = self.decide(question._replace(requirements=tuple(steps)))
        return masked if masked.verdict is Verdict.REFUTED else undecided(decision.reason)

    def equal_elements(
        self, op: Op, value: Value, layout: LinearLayout, pairs: Iterable[tuple[int, int]]
    ) -> Decision:
        """Whether each thread holds equal elements of `value` in each pair of registers."""
        node, registers = self.graph.nodes.get(value), layout.bases.get("register", ())
        if node is None or node.bits != layout.element_bits:
            return _NOT_UNDERSTOOD
        by_flip: dict[int, set[int]] = defaultdict(set)
        for pair in pairs:
            first, second = (gf2.apply(registers, register) for register in sorted(pair))
            by_flip[first ^ second].add(first)
        fault, threads = "the elements differ", _other_bases(layout)
        requirements = tuple(
            Spaced(node, IndexSet(threads + each.bases, each.origin), None, fault, flip, 0)
            for flip, firsts in by_flip.items()
            for each in (_as_spans(sorted(firsts)) if flip else ())
        )
        return self.decide(Question(op, requirements, layout.shape, layout))

    def hint_question(self, op: Op, node: Node, hint: nodes.Hinted) -> Question:
        """Whether a value keeps a hint where `op` runs."""
        inference = self.inference(op, Premises())
        groups = inference.groups_of(node, hint)
        requirements = tuple(hint_requirements(node, hint, groups))
        left_out = "they are not one power of two for each axis" if hint.rest else ""
        for axis, group in zip(hint.axes, groups, strict=True):
            rests_on_group = group and axis.contiguity is None and axis.divisibility > 1
            if rests_on_group and not is_plain_run(inference.optimistic, node, group):
                left_out = "Triton may not see which elements start a run, and take each for one"
        is_copied = any(first_bits(axis.bits, axis.constancy) for axis in hint.axes)
        if is_copied and any(map(inference.may_poison_some, self.graph.slice_of([node]))):
            left_out = "the one element of a group that Triton computes may be poison"
        return Question(op, requirements, hint.shape, left_out=left_out)

    def some_input_meets(self, questions: Sequence[Question]) -> Iterator[Decision]:
        """For each: proved if an input that reaches the op meets it, and refuted if none can."""
        claims = {question.op: question.requirements for question in questions}
        found = self.feasibility.unmet(claims, Premises())
        for question in questions:
            if question.op not in found:
                yield PROVED
            elif (unmet := found[question.op]) and unmet.is_certain:
                from verifier.prover.axes.witnesses import witness_of

                reason = f"{unmet.breach.requirement.fault}, on every input"
                witness = witness_of(
                    question, unmet.breach, self.graph, unmet.function, unmet.inputs
                )
                yield Decision(Verdict.REFUTED, reason, witness=witness)
            else:
                yield undecided("no input was found on which it holds")

    def implies(self, op: Op, conditions: Iterable[Node]) -> bool:
        """Whether these conditions are proved to be true, under no assumption, where `op` runs."""
        plain, known = self.inference(op, Premises()), self.graph.conditions.get(op, ())
        wanted = [is_true(each, "") for each in conditions if each not in known]
        if all(map(plain.proves, wanted)):
            return True
        return (
            bool(known) and self._solved(Question(op, tuple(wanted)), Premises())[0] is Answer.HOLDS
        )

    def inference(self, op: Op, premises: Premises) -> Inference:
        """The facts where `op` runs."""
        bounds = *premises.bounds, *bounds_in(self.graph.conditions.get(op, ()))
        premises = premises._replace(bounds=bounds)
        if premises not in self._inferences:
            self._inferences[premises] = Inference(self.graph, premises)
        return self._inferences[premises]

    def decide(self, question: Question) -> Decision:
        if question.op not in self.graph.conditions:
            is_dead = any(question.op in each.walk() for each in self._module.functions.values())
            return PROVED if is_dead else undecided("it stands outside any function")
        key = question._replace(op=self.graph.module.root), self.graph.conditions[question.op]
        if key not in self._decided:
            self._decided[key] = self._decide(question)
        if question.left_out and self._decided[key].verdict is Verdict.PROVED:
            return undecided(question.left_out)
        return self._decided[key]

    def _decide(self, question: Question) -> Decision:
        plain = self.inference(question.op, Premises())
        open_ = tuple(each for each in question.requirements if not plain.proves(each))
        if not open_:
            return PROVED
        question = question._replace(requirements=open_)
        usable, binding = self._premises(question)
        new = self._new_overflows(question)
        usable = [each._replace(may_wrap=new) if each.no_overflow else each for each in usable]
        for premises in usable[1:]:
            if all(map(self.inference(question.op, premises).proves, open_)):
                return self._proved(question, premises)
        strongest = self.inference(question.op, binding)
        if found := self._refuted(question, strongest, 0, _EARLY_SAMPLES):
            return found
        answer, model = self._solved(question, usable[-1])
        if answer is Answer.HOLDS:
            enough = (each for each in usable[:-1] if self._solved(question, each)[0] is answer)
            return self._proved(question, next(enough, usable[-1]))
        if found := self._refuted(question, strongest, _EARLY_SAMPLES, _LATE_SAMPLES, model):
            return found
        if answer is Answer.GAVE_UP:
            return undecided("the solver reached its limit")
        return undecided("what is known of its operands does not show it, and no input refutes it")

    def _premises(self, question: Question) -> tuple[list[Premises], Premises]:
        """The granted premises that some input meets, the strongest last; and those of a witness.

        A witness keeps all that are granted, but for those that no input can meet.
        """
        has_division = any(map(_is_signed_division, self.graph.slice_of(question.roots)))
        nonnegative = has_division and self._assumptions.allows(Assumption.NONNEGATIVE_ARGUMENTS)
        no_overflow = self._assumptions.allows(Assumption.NO_INDEX_OVERFLOW)
        pairs = (
            (False, False),
            (no_overflow, False),
            (False, nonnegative),
            (no_overflow, nonnegative),
        )
        plain, *others = dict.fromkeys(Premises(*pair) for pair in pairs)
        agrees = self.feasibility.can_reach
        choices = [plain, *(each for each in others if agrees(question.op, each))]
        whole = {question.op: [anything(root) for root in question.roots]}
        if len(choices) == 1 or not self.feasibility.unmet(whole, choices[-1]):
            return choices, choices[-1]
        unmet = {each: self.feasibility.unmet(whole, each).values() for each in choices}
        possible = [each for each in choices if not any(x and x.is_certain for x in unmet[each])]
        return [each for each in choices if not unmet[each]], possible[-1]

    def _proved(self, question: Question, premises: Premises) -> Decision:
        assumed = [(Assumption.NO_INDEX_OVERFLOW, "")] if premises.no_overflow else []
        if premises.nonnegative:
            used = self._taken_as_nonnegative(question, premises)
            names = dict.fromkeys(self.graph.name_of(nodes.unhinted(node)) for node in used)
            assumed += [(Assumption.NONNEGATIVE_ARGUMENTS, f"{n} is not negative") for n in names]
        return Decision(Verdict.PROVED, assumed=tuple(assumed))

    def _new_overflows(self, question: Question) -> frozenset[Node]:
        """The pass's own arithmetic, where it may overflow and nothing assumes otherwise."""
        if self._trusts_new_arithmetic or self._before is None:
            return frozenset()
        old = set(map(nodes.unhinted, graph_of(self._before).nodes.values()))
        plain = self.inference(question.op, Premises())
        below = self.graph.slice_of([*question.roots, *self.graph.conditions[question.op]])
        return frozenset(node for node in below if node not in old and plain.may_overflow(node))

    def _taken_as_nonnegative(self, question: Question, premises: Premises) -> list[Node]:
        """The inputs of the dividends if their signs suffice, and else all that a proof can see."""
        divisions = filter(_is_signed_division, self.graph.slice_of(question.roots))
        few = self._signed_inputs(node.operands[0] for node in divisions if node.bits)
        bounds = tuple(KnownRange(node, 0, signed_limits(node.width)[1]) for node in few)
        narrow = self.inference(question.op, premises._replace(nonnegative=False, bounds=bounds))
        if all(map(narrow.proves, question.requirements)):
            return few
        promised = (n for p in question.promises for n in (*p.conditions, *p.requirement.roots))
        return self._signed_inputs(
            [*question.roots, *self.graph.conditions[question.op], *promised]
        )

    def _signed_inputs(self, roots: Iterable[Node]) -> list[Node]:
        """The nodes below the roots of which `nonnegative-arguments` speaks."""
        graph = self.graph
        below = nodes.postorder(roots, lambda n: (*graph.below(n), *_bounds_of(graph.loops.get(n))))
        return [*filter(is_given_integer, below), *filter(None, map(grid_divisor, below))]

    def _solved(
        self, question: Question, premises: Premises
    ) -> tuple[Answer, Mapping[Node, int] | None]:
        """Z3's answer, and the inputs of a counterexample, which are small if they can be."""
        import z3

        from verifier.prover.axes.formulas import NodeTranslator

        inference = self.inference(question.op, premises)
        translator = NodeTranslator(inference)
        open_ = [each for each in question.requirements if not inference.proves(each)]
        facts = [z3.Or([translator.violates(requirement) for requirement in open_])]
        facts += translator.holds(self.graph.conditions[question.op])
        facts += [translator.keeps(promise) for promise in question.promises]
        outcome = self._solver.refute("axis-claim", *facts, logic="QF_UFBV")
        if outcome.answer is not Answer.FAILS:
            return outcome.answer, None
        small = translator.inputs_within(-_SMALL_INPUT, _SMALL_INPUT)
        modest = self._solver.refute("axis-claim-small", *facts, *small, logic="QF_UFBV")
        outcome = modest if modest.answer is Answer.FAILS else outcome
        return Answer.FAILS, {node: outcome.value(v) for node, v in translator.inputs.items()}

    def _refuted(
        self,
        question: Question,
        inference: Inference,
        start: int,
        stop: int,
        model: Mapping[Node, int] | None = None,
    ) -> Decision | None:
        from verifier.prover.axes.witnesses import refutation

        promises = Inference(graph_of(self._before), Premises()) if self._before else None

        def candidates(function: str) -> Iterator[Inputs]:
            if model is not None:
                yield from (from_model(self.graph, function, model, size) for size in (128, 1))
            may_be_negative = not inference.premises.nonnegative
            yield from islice(sampled(self.graph, function, may_be_negative), start, stop)

        for function in self.graph.entries_reaching(question.op):
            if promises is None or function in promises.graph.entries:
                found = refutation(question, inference, function, candidates(function), promises)
                if not found and model is not None:  # its fault may lie in a late iteration
                    solved = islice(candidates(function), 1)
                    found = refutation(question, inference, function, solved, promises, True)
                if found:
                    return found
        return None


def _is_signed_division(node: Node) -> bool:
    return isinstance(node.kind, nodes.Apply) and node.kind.op in SIGNED_DIVISIONS


def _bounds_of(counter: Node | None) -> tuple[Node, ...]:
    return counter.operands if counter else ()


def _other_bases(layout: LinearLayout) -> gf2.Matrix:
    return tuple(basis for name, bases in layout.inputs if name != "register" for basis in bases)


def _as_spans(indices: Sequence[int]) -> list[IndexSet]:
    """The indices as one `IndexSet` if they form one, and else as a set for each."""
    bases = tuple(index ^ indices[0] for index in indices[1:])
    span = gf2.Span(bases)
    if 1 << span.rank != len(indices):
        return [IndexSet((), index) for index in indices]
    dependent = {gf2.log2(used) for used in span.kernel}
    return [IndexSet(tuple(b for n, b in enumerate(bases) if n not in dependent), indices[0])]
