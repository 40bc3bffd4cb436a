"""How a known bug is declared."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from verifier.core.findings import Finding
from verifier.ir.module import Module, Op

NEWEST_RELEASE = "3.9"


class Evidence(NamedTuple):
    """A finding, with the two sides of its pass, and the ops of either side that it points at."""

    finding: Finding
    before: Module | None
    after: Module
    shown: list[Op]


class KnownBug(NamedTuple):
    """A bug of Triton. Its texts are Markdown, with code in backticks and no other markup.

    It was seen in the releases from `first` to `last`. `pass_name` is the end of the flag's name.
    A finding is taken for the bug if it has one of the `rules`, that pass, and the `sign`. A bug
    without a sign is only listed. `example` has the arguments of `verify` that show it.
    Most signs only tell a bug from the other faults of its pass. One that `needs_no_pass` also
    serves for a finding that names none, such as a pair's. A compile that fails in that pass
    is taken for the bug if the compiler's message matches the regular expression `complaint`.
    One cause may show in `other_passes` too. `confirmed` says how a hunted bug was checked.
    """

    name: str
    what: str
    pass_name: str
    first: str
    last: str
    workaround: str = ""
    upstream: str = ""
    rules: tuple[str, ...] = ()
    sign: Callable[[Evidence], bool] | None = None
    example: str = ""
    needs_no_pass: bool = False
    complaint: str = ""
    other_passes: tuple[str, ...] = ()
    confirmed: str = ""

    @property
    def is_fixed(self) -> bool:
        return self.last != NEWEST_RELEASE

    @property
    def releases(self) -> str:
        return self.first if self.first == self.last else f"{self.first} to {self.last}"

    @property
    def advice(self) -> str:
        upgrade = f"use a release after {self.last}" if self.is_fixed else ""
        return ", or ".join(filter(None, (upgrade, self.workaround))) or "none is known"

    def may_be_after(self, pass_name: str | None) -> bool:
        endings = (self.pass_name, *self.other_passes)
        return pass_name.endswith(endings) if pass_name else self.needs_no_pass

    def may_be_in(self, release: str) -> bool:
        """Older releases may not have been tried, so only a fix rules a release out."""
        return not self.is_fixed or _minor(release) <= _minor(self.last)


def _minor(release: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,9}", release)[:2]]
