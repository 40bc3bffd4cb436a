"""The `[tool.layoutcheck]` table of a project's pyproject.toml."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from verifier.core import limits
from verifier.core.solver import DEFAULT_RLIMIT, Solver
from verifier.driver.options import Options, Selection
from verifier.driver.problems.invocation import SettingsError
from verifier.driver.selection import check_rule_names, named_assumptions, suggestion

_Kind = tuple[str, Callable[[Any], bool]]
_NAMES: _Kind = (
    'a list of names, such as ["a", "b-*"]',
    lambda value: type(value) is list and all(type(item) is str for item in value),
)
_ASSUMPTIONS: _Kind = ('a list of assumptions, such as ["distinct-pointers"]', _NAMES[1])
_FLAG: _Kind = ("true or false", lambda value: type(value) is bool)
_COUNT: _Kind = (
    f"a whole number from 1 to {limits.RLIMIT}",
    lambda value: type(value) is int and 0 < value <= limits.RLIMIT,
)
KEYS: dict[str, _Kind] = {
    "rules": _NAMES,
    "skip-rules": _NAMES,
    "passes": _NAMES,
    "skip-passes": _NAMES,
    "assume": _ASSUMPTIONS,
    "no-assume": _ASSUMPTIONS,
    "strict": _FLAG,
    "solve-all-views": _FLAG,
    "certify": _FLAG,
    "cache": _FLAG,
    "rlimit": _COUNT,
    "jobs": _COUNT,
    "baseline": ("a path", lambda value: type(value) is str and value.isprintable()),
}


class Configuration(NamedTuple):
    """One field for each key. `baseline` is relative to the working directory."""

    rules: tuple[str, ...] = ()
    skip_rules: tuple[str, ...] = ()
    passes: tuple[str, ...] = ()
    skip_passes: tuple[str, ...] = ()
    strict: bool = False
    solve_all_views: bool = False
    rlimit: int = DEFAULT_RLIMIT
    jobs: int | None = None
    baseline: str | None = None
    assume: tuple[str, ...] = ()
    no_assume: tuple[str, ...] = ()
    certify: bool = False
    cache: bool = True

    def options(self, emit_smt: Path | None = None) -> Options:
        rules = Selection(self.rules, self.skip_rules)
        check_rule_names(rules)
        passes = Selection(self.passes, self.skip_passes)
        solver = Solver(self.rlimit, emit_smt)
        assume, no_assume = named_assumptions(self.assume, self.no_assume)
        return Options(
            rules,
            passes,
            self.strict,
            solver,
            self.solve_all_views,
            assume,
            no_assume,
            self.certify,
            self.cache,
        )


def load_configuration(path: str | os.PathLike[str] | None = None) -> Configuration:
    """From `path`, or else from the nearest pyproject.toml up from here that has the table."""
    if path is not None:
        if (found := _read(os.fspath(path))) is None:
            raise SettingsError("this file has no [tool.layoutcheck] table", os.fspath(path))
        return found
    for folder in (Path.cwd(), *Path.cwd().parents):
        candidate = os.path.relpath(folder / "pyproject.toml")
        if os.path.isfile(candidate) and (found := _read(candidate)) is not None:
            return found
        if os.path.exists(folder / ".git"):
            break
    return Configuration()


def read_settings_file(file: str) -> str:
    try:
        return Path(file).read_text(encoding="utf-8-sig")
    except OSError as fault:
        raise SettingsError(f"cannot read the file: {fault.strerror}", file) from None
    except UnicodeDecodeError:
        raise SettingsError("this is not UTF-8 text", file, help="save it as UTF-8") from None


def _read(file: str) -> Configuration | None:
    text = read_settings_file(file)
    if "layoutcheck" not in text.lower():
        return None
    import tomllib

    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as fault:
        raise SettingsError(f"this is not valid TOML: {fault}", file) from None
    tools = document.get("tool")
    table = tools.get("layoutcheck") if isinstance(tools, dict) else None
    if table is None:
        return None
    if not isinstance(table, dict):
        raise SettingsError("tool.layoutcheck must be a table", file)
    fields = {key.replace("-", "_"): _value(key, table[key], file, text) for key in table}
    try:
        check_rule_names(Selection(fields.get("rules", ()), fields.get("skip_rules", ())))
        named_assumptions(fields.get("assume", ()), fields.get("no_assume", ()))
    except SettingsError as fault:
        fault.file = file
        raise
    return Configuration(**fields)


def _value(key: str, value: Any, file: str, text: str) -> Any:
    if key not in KEYS:
        hint = suggestion(key, KEYS) or f"the keys are {', '.join(KEYS)}"
        raise SettingsError(f"[tool.layoutcheck] has no key '{key}'", file, _line(key, text), hint)
    description, is_valid = KEYS[key]
    if not is_valid(value):
        raise SettingsError(f"'{key}' must be {description}", file, _line(key, text))
    if key == "baseline":
        return os.path.join(os.path.dirname(file), value)
    return tuple(value) if isinstance(value, list) else value


def _line(key: str, text: str) -> int | None:
    """The line of `key`, found in the text, since tomllib keeps no positions."""
    start = text.count("\n", 0, max(text.find("[tool.layoutcheck]"), 0))
    lines = enumerate(text.split("\n")[start:], start + 1)
    return next((number for number, line in lines if line.partition("=")[0].strip() == key), None)
