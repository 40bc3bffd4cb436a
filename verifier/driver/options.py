"""What a user may choose about a check."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from verifier.core.solver import Solver


@dataclass(frozen=True)
class Selection:
    """Shell-style patterns. With nothing in `only`, every name is in."""

    only: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()

    def __contains__(self, name: str) -> bool:
        is_chosen = not self.only or any(fnmatchcase(name, pattern) for pattern in self.only)
        return is_chosen and not any(fnmatchcase(name, pattern) for pattern in self.skip)


@dataclass(frozen=True)
class Options:
    """With `strict`, every pass must be decided, so what would be `not-covered` is `unknown`."""

    rules: Selection = field(default_factory=Selection)
    passes: Selection = field(default_factory=Selection)
    strict: bool = False
    solver: Solver = field(default_factory=Solver)
    solve_all_views: bool = False
