"""Reduces a fault of the lowering to LLVM to a kernel of the op at fault, and as little else."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from verifier.core.findings import Finding, Report, Verdict
from verifier.core.source import Source
from verifier.driver.check import check_rewrite
from verifier.driver.options import Options
from verifier.driver.reading import reporting_faults
from verifier.ir.module import Module, Op, Value
from verifier.ir.types import MemDescType
from verifier.ops.meanings.asynchronous import Fence
from verifier.ops.meanings.on_tensors import Constant
from verifier.tools.reduce.cases import Case, kind_of, needs_its_log
from verifier.tools.reduce.compilers import Compiler
from verifier.tools.reduce.draft import Draft
from verifier.tools.reduce.extracts import Extractor, NoExtractError, as_draft


class LoweringReducer:
    """Reduces one fault of the lowering.

    `case` is the smallest so far. At first it is the `whole`, with the locations that align it.

    `compiler` is the one that made its lowered side, if any did.
    """

    def __init__(
        self, finding: Finding, module: Module, files: list[str], options: Options
    ) -> None:
        assert finding.lowered is not None
        self._finding, self._module, self._options = finding, module, options
        self._files = files
        self.compiler: Compiler | None = None
        before, after = map(as_draft, files, (module.source.lines, finding.lowered.lines))
        whole = self._case(before, after, is_whole=True)
        if whole is None:
            raise needs_its_log()
        self.whole = self.case = whole
        name = finding.function or ""
        self._extractor = Extractor(module, Draft.of(module, files[0]), finding.lowered, name)
        self._ops = [op for block in module.functions[name].regions[0] for op in block.ops]
        lines = {e.line - module.source.first_line for e in finding.excerpts if e.underline}
        self._faulty = [op for op in self._ops if op.line in lines]

    def run(self, compiler: Compiler | None) -> None:
        if compiler:
            self._shrink(compiler)
        if self.compiler is None:
            self._slice()

    def _slice(self) -> None:
        # Code that is right only for some operands would be wrong for an argument in any case.
        rests_on_values = "inputs" in self._finding.counterexample
        for ops in self._small_kernels() if not rests_on_values else ():
            if self._attempt(ops, None):
                return
        ops = self._with_sources(self._faulty, lambda _: True)
        own = self._module.functions[self._finding.function or ""].regions[0][0].arguments
        if not rests_on_values or set(self._extractor.inputs(ops)) <= set(own):
            self._attempt(ops, None)

    def _shrink(self, compiler: Compiler) -> None:
        if any(self._attempt(ops, compiler) for ops in self._small_kernels()):
            return
        ops = self._with_sources(self._faulty, lambda _: True)
        if not self._attempt(ops, compiler):
            whole = self.whole.sides[0]
            self._adopt(whole, compiler, is_whole=True)
            return
        for op in reversed(ops):
            if op in ops and op not in self._faulty and not any(map(self._is_kept, op.results)):
                rest = set(ops) - {op}
                fewer = self._with_sources(self._faulty, lambda v: self._source_of(v) in rest)  # noqa: B023
                ops = fewer if self._attempt(fewer, compiler) else ops

    def _small_kernels(self) -> Iterator[list[Op]]:
        """The op alone; with the barrier before it, for its buffer; and with its first user."""
        if not self._faulty:
            return
        yield (alone := self._with_sources(self._faulty, self._is_kept))
        last = self._ops.index(self._faulty[-1])
        between = self._ops[self._ops.index(alone[0]) : last]
        fences = [op for op in between if isinstance(op.form.meaning, Fence)]
        results = set(self._faulty[-1].results)
        users = [op for op in self._ops[last:] if results & set(op.operands) and not op.successors]
        for more in (fences[-1:], users[:1]):
            if more:
                yield self._with_sources([*self._faulty, *more], self._is_kept)

    def _source_of(self, value: Value) -> Op | None:
        op = self._module.definitions.get(value)
        return op if op and value in op.results else None

    def _is_kept(self, value: Value) -> bool:
        """No argument can stand for a buffer, and a constant's bits are part of its user's code."""
        op = self._source_of(value)
        return bool(op and isinstance(op.form.meaning, Constant)) or isinstance(
            value.type, MemDescType
        )

    def _with_sources(self, ops: Iterable[Op], follows: Callable[[Value], bool]) -> list[Op]:
        found = list(ops)
        for op in found:
            sources = map(self._source_of, filter(follows, self._extractor.inputs([op])))
            found += [source for source in dict.fromkeys(sources) if source and source not in found]
        return [op for op in self._ops if op in found]

    def _attempt(self, ops: list[Op], compiler: Compiler | None) -> bool:
        with suppress(NoExtractError):
            kernel = self._extractor.kernel(ops)
            if compiler:
                return self._adopt(kernel, compiler)
            if case := self._case(kernel, self._extractor.code(ops, self._files[1])):
                self.case = case
                return True
        return False

    def _adopt(self, kernel: Draft, compiler: Compiler, is_whole: bool = False) -> bool:
        output = compiler.output(kernel.text)
        code = as_draft(self._files[1], (output or "").splitlines())
        if case := self._case(kernel, code, is_whole) if output else None:
            self.case, self.compiler = case, compiler
        return case is not None

    def _case(self, kernel: Draft, code: Draft, is_whole: bool = False) -> Case | None:
        """These sides, if they have the fault. A part of the whole may have no other kind."""
        report = Report(files=self._files)
        with reporting_faults(report, code.file):
            report.extend(check_rewrite(kernel.module, Source(code.file, code.text), self._options))
        kinds = {(finding.rule, finding.verdict) for finding in report.findings}
        if not is_whole and kinds != {(self._finding.rule, Verdict.REFUTED)}:
            return None
        same = [f for f in report.findings if kind_of(f) == kind_of(self._finding)]
        same.sort(key=lambda finding: finding.message != self._finding.message)
        return Case((kernel, code), report, same[0]) if same else None
