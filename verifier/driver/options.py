"""What a user may choose about a check."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from verifier.core.assumptions import Assumption
from verifier.core.solver import Solver

LEAST_KEPT = 64 * 2**10  # less text is checked as fast as it is looked up


@dataclass(frozen=True)
class Selection:
    """A set of rule or pass names, by shell-style patterns. An empty `only` means every name."""

    only: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()

    def __contains__(self, name: object) -> bool:
        name = str(name)
        is_chosen = not self.only or any(fnmatchcase(name, pattern) for pattern in self.only)
        return is_chosen and not any(fnmatchcase(name, pattern) for pattern in self.skip)


@dataclass(frozen=True)
class Options:
    """The options of a check. `strict` turns every `not-covered` pass into `unknown`.

    `assume` grants assumptions to every pass and pair, and `no_assume` withdraws them.
    `certify` has Z3 check each proof again. `cache` keeps reports between runs.
    """

    rules: Selection = field(default_factory=Selection)
    passes: Selection = field(default_factory=Selection)
    strict: bool = False
    solver: Solver = field(default_factory=Solver)
    solve_all_views: bool = False
    assume: frozenset[Assumption] = frozenset()
    no_assume: frozenset[Assumption] = frozenset()
    certify: bool = False
    cache: bool = False

    def keeps(self, characters: int) -> bool:
        """Whether the report on so much text is kept. A kept one would write no queries."""
        return self.cache and self.solver.emit_to is None and characters >= LEAST_KEPT
