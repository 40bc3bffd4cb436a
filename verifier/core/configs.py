"""A config: the choices under which a kernel was compiled, such as those that autotuning tries."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

Pairs = tuple[tuple[str, str], ...]


class Config(NamedTuple):
    """The choices under which one kernel was compiled.

    `target` is spelled `cuda:90`, and `triton` is the release. Unknown fields are empty.

    `options` are `num_warps`, `num_stages` and the like. `arguments` has the type of each argument
    that is no constexpr, with `:16` if a launch found it divisible, or the value it was fixed to.
    `defined_in` tells kernels of one name apart.
    """

    kernel: str
    target: str = ""
    options: Pairs = ()
    constexprs: Pairs = ()
    arguments: Pairs = ()
    triton: str = ""
    defined_in: str = ""

    @staticmethod
    def from_json(fields: Mapping[str, Any]) -> Config:
        """The inverse of `to_json`. A field of the wrong type counts as unknown."""

        def text(name: str) -> str:
            return value if isinstance(value := fields.get(name), str) else ""

        def pairs(name: str) -> Pairs:
            value = fields.get(name)
            return tuple((k, str(v)) for k, v in value.items()) if isinstance(value, dict) else ()

        return Config(
            text("kernel"),
            text("target"),
            pairs("options"),
            pairs("constexprs"),
            pairs("arguments"),
            text("triton"),
            text("defined_in"),
        )

    def to_json(self) -> dict[str, Any]:
        return {k: dict(v) if isinstance(v, tuple) else v for k, v in self._asdict().items()}

    @property
    def assignments(self) -> list[str]:
        """Such as `num_warps=4` and `BLOCK=128`. A kernel may take an option as a constexpr too."""
        pairs = dict.fromkeys((*self.options, *self.constexprs))
        return [f"{name}={value}" for name, value in pairs]

    def __str__(self) -> str:
        return ", ".join(filter(None, (self.target, *self.assignments)))


class ConfigCheck(NamedTuple):
    """How far the compile of one config was checked.

    `open_passes` are those whose values were not shown to be kept. A compile that `is_cut_short`
    failed or could not be read, so the passes that it lacks may never have had their turn.
    """

    config: Config
    passes: frozenset[str]
    open_passes: frozenset[str]
    is_cut_short: bool
