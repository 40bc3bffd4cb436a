"""What a run found, as plain data that every report format draws from."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from verifier.core.configs import Config, ConfigCheck
from verifier.core.source import PythonLine, Source


class Verdict(StrEnum):
    """In the order in which they decide a run."""

    REFUTED = "refuted"
    ERROR = "error"
    UNKNOWN = "unknown"
    PARTIAL = "partial"
    PROVED = "proved"

    @property
    def exit_code(self) -> int:
        return {"proved": 0, "partial": 0, "refuted": 1, "error": 2, "unknown": 3}[self]


class Values(StrEnum):
    """What is known of the values that a pass run left."""

    UNCHANGED = "unchanged"
    PROVED = "proved"
    REFUTED = "refuted"
    UNKNOWN = "unknown"
    NOT_COVERED = "not-covered"


class Method(StrEnum):
    """How the values of a pass run were proved: the hardest means that the proof needed."""

    SAME_CODE = "same code"
    REWRITING = "rewriting"
    INDUCTION = "induction"
    REGROUPING = "regrouping"
    POLYNOMIALS = "polynomials"
    SOLVER = "solver"
    PER_THREAD = "per-thread run"


class Trusted(StrEnum):
    """A part of a run's proof that its certificate takes for granted."""

    SYNCHRONOUS_FORMS = "synchronous forms"
    POINTER_FORMS = "descriptors as pointers"
    HINTS = "derived hints"
    MEMORY_RULES = "placement and ordering"
    REGROUPING = "regrouping of reductions"
    FRAMES = "origins of addresses"
    QUERIES = "the prover's own queries"


@dataclass(frozen=True)
class Excerpt:
    """One line of IR with a remark. `underline` is the part of `text` that the remark is about."""

    file: str
    line: int
    text: str
    label: str = ""
    underline: str = ""
    python: PythonLine | None = None

    @staticmethod
    def of(source: Source, line: int, label: str = "", underline: str = "") -> Excerpt:
        """`line` is that of an op or a value."""
        place = source.first_line + line
        text = source.lines[line]
        return Excerpt(source.file, place, text, label, underline, source.python_line(line))


@dataclass(frozen=True)
class Table:
    """Rows of text that a finding shows."""

    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]


@dataclass(frozen=True, slots=True)
class Cell:
    """One element in the picture of a tile.

    `text` must do without colour; cells of one `tone` share a colour; `detail` is for hover.
    """

    text: str
    tone: int
    detail: str = ""


@dataclass(frozen=True)
class Grid:
    """A picture of a tile, or of the window of it that starts at `origin`.

    A report may crop it further, round the `marked` cell, counted from the window's corner.
    """

    title: str
    rows: tuple[tuple[Cell, ...], ...]
    legend: str = ""
    origin: tuple[int, int] = (0, 0)
    marked: tuple[int, int] | None = None


@dataclass(frozen=True)
class Finding:
    """Something that is not proved; or, with the verdict `proved`, a warning or advice.

    A rule gives the first of `excerpts` as the place of the fault. The driver fills in `file`,
    `line` and the fields after them. `counterexample` holds only what JSON can.
    """

    rule: str
    verdict: Verdict
    message: str
    excerpts: tuple[Excerpt, ...] = ()
    tables: tuple[Table, ...] = ()
    grids: tuple[Grid, ...] = ()
    notes: tuple[str, ...] = ()
    help: str | None = None
    counterexample: Mapping[str, Any] = field(default_factory=dict)
    file: str = ""
    line: int | None = None
    function: str | None = None
    pass_name: str | None = None
    test: str | None = None
    before: Source | None = None
    after: Source | None = None
    lowered: Source | None = None  # what the lowering to LLVM made of `after`
    config: Config | None = None
    known_bug: str | None = None  # its name in docs/reference/triton-bugs.md

    @property
    def python(self) -> PythonLine | None:
        return next((excerpt.python for excerpt in self.excerpts if excerpt.python), None)


@dataclass(frozen=True)
class PassRun:
    """One run of a pass on one kernel, and what is known of its values.

    `line` is that of the pass's header; `reason` says why the values are not decided.

    A run is not `selected` if an option left its pass, or the comparison of values, out.
    `earlier_file` is the file that a `.ttgir` was compared with. A proved run has a `method`, and
    under `--certify` is `certified`, but for what is `trusted`, or has the `reason` why not.
    """

    file: str
    name: str
    values: Values
    line: int | None = None
    kernel: str | None = None
    assumptions: tuple[str, ...] = ()
    reason: str | None = None
    selected: bool = True
    earlier_file: str | None = None
    method: Method | None = None
    certified: bool | None = None
    trusted: tuple[Trusted, ...] = ()

    @property
    def is_uncovered(self) -> bool:
        return self.selected and self.values is Values.NOT_COVERED

    @property
    def is_undecided(self) -> bool:
        """Whether this run keeps a report from `proved`, whatever a baseline accepts."""
        return self.selected and self.values in (Values.NOT_COVERED, Values.UNKNOWN)


@dataclass
class Report:
    """All that a run found, over any number of inputs.

    `proved` counts obligations by rule; `skipped` counts what was not looked at, by reason.

    `known` findings are those that a baseline accepts; like `remarks`, they decide nothing.
    `pass_names` has every pass that a log names, selected or not. `open_rules` has what a rule
    could not decide of a module on its own, as a run with its name. `rules_left_out` has the rules
    that were not selected. `module_assumptions` counts the modules, of those that no pass made,
    whose check used each. `functions` has the file, the kernel and the name of each function that
    was checked. `configs` has each compile whose config is known.
    """

    findings: list[Finding] = field(default_factory=list)
    remarks: list[Finding] = field(default_factory=list)
    known: list[Finding] = field(default_factory=list)
    passes: list[PassRun] = field(default_factory=list)
    open_rules: list[PassRun] = field(default_factory=list)
    pass_names: set[str] = field(default_factory=set)
    rules_left_out: set[str] = field(default_factory=set)
    functions: set[tuple[str, str, str]] = field(default_factory=set)
    files: list[str] = field(default_factory=list)
    modules: int = 0
    proved: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)
    module_assumptions: Counter[str] = field(default_factory=Counter)
    configs: list[ConfigCheck] = field(default_factory=list)

    @property
    def verdict(self) -> Verdict:
        found = {finding.verdict for finding in self.findings} | {Verdict.PROVED}
        if self.open_rules or any(run.is_undecided for run in self.passes):
            found.add(Verdict.PARTIAL)
        return next(verdict for verdict in Verdict if verdict in found)

    def add(self, finding: Finding) -> None:
        (self.remarks if finding.verdict is Verdict.PROVED else self.findings).append(finding)

    def extend(self, other: Report) -> None:
        self.findings += other.findings
        self.remarks += other.remarks
        self.known += other.known
        self.passes += other.passes
        self.open_rules += other.open_rules
        self.pass_names |= other.pass_names
        self.rules_left_out |= other.rules_left_out
        self.functions |= other.functions
        self.files += other.files
        self.module_assumptions.update(other.module_assumptions)
        self.modules += other.modules
        self.proved += other.proved
        self.skipped += other.skipped
        self.configs += other.configs
