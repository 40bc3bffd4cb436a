"""Fills the generated parts of the manual from the code. Run: python docs/generate.py

In a page, the lines `<!-- generated: NAME -->` and `<!-- end -->` enclose the part NAME of `PARTS`.
"""

import contextlib
import dataclasses
import enum
import inspect
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from importlib import import_module
from pathlib import Path

import click

from verifier import api
from verifier.commands.group import COMMANDS, cli
from verifier.driver.configuration import KEYS
from verifier.ops import declared_attributes as declared
from verifier.ops.spec import Effect
from verifier.reports import rule_pages
from verifier.reports.formats import FORMATS
from verifier.rules.values.allowances import GRANTED_TO
from verifier.targets import TARGETS, Role
from verifier.targets.known_bugs.catalogue import KNOWN_BUGS
from verifier.targets.known_bugs.hunted import HUNTED_BUGS
from verifier.tools.capture.stand_ins import known_stand_ins
from verifier.tools.theorems import THEOREMS, theorem_named

DOCS = Path(__file__).resolve().parent
_PART = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)

# Only layoutcheck itself uses these members of public types. To list one would promise to keep it.
_INTERNAL = {
    "Baseline": {"entries", "updated"},
    "Finding": {"after", "before", "excerpts", "grids", "tables"},
    "PassRun": {"earlier_file", "is_uncovered", "is_undecided"},
    "Report": {"add", "configs", "functions", "pass_names", "rules_left_out"},
}


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |\n"

    return line(header) + "|---" * len(header) + "|\n" + "".join(map(line, rows))


def code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def commands() -> str:
    root = cli.context_class(
        cli, info_name="layoutcheck", terminal_width=100, **cli.context_settings
    )
    rows = [(f"[`{name}`](#layoutcheck-{name})", purpose) for name, purpose in COMMANDS.items()]
    sections = [table(("Command", "Purpose"), rows)]
    for name in COMMANDS:
        command = cli.get_command(root, name)
        assert command is not None
        help_text = command.get_help(click.Context(command, root, name))
        sections.append(f"## layoutcheck {name}\n\n```text\n{help_text}\n```\n")
    return "\n".join(sections)


def keys() -> str:
    return table(("Key", "Value"), ((f"`{key}`", kind) for key, (kind, _) in KEYS.items()))


def formats() -> str:
    rows = []
    for name, suffixes in FORMATS.items():
        page = inspect.getdoc(import_module(f"verifier.reports.{name}_report")) or ""
        rows.append((f"`{name}`", code(suffixes), rule_pages.claim(page)))
    return table(("Format", "Suffixes", "Content"), rows)


def json_example() -> str:
    """A real report, with one line for each field of the report and of its finding."""
    with contextlib.chdir(DOCS.parent):
        report = json.loads(
            api.render(api.verify("corpus/views/reshape-flatten-bad.ttgir"), "json")
        )

    def fields(value: object, indent: str) -> str:
        if isinstance(value, list) and value is report["findings"]:
            return "[" + ", ".join(fields(finding, indent) for finding in value) + "]"
        if isinstance(value, dict) and "verdict" in value:
            lines = (f'{indent}  "{k}": {fields(v, indent + "  ")}' for k, v in value.items())
            return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
        return json.dumps(value)

    return f"```json\n{fields(report, '')}\n```\n"


def signature(function: object) -> str:
    """The parameters of a function, without their annotations."""
    assert callable(function)
    whole = inspect.signature(function)
    parameters = [p.replace(annotation=p.empty) for p in whole.parameters.values()]
    bare = inspect.Signature([p for p in parameters if p.name != "self"])
    return str(bare).replace(repr(api.Options()), "Options()")


def functions() -> str:
    rows = []
    for name in api.__all__:
        if inspect.isfunction(function := getattr(api, name)):
            purpose = " ".join((inspect.getdoc(function) or "").split())
            result = function.__annotations__["return"]
            rows.append((f"`{name}{signature(function)}`", f"`{result}`", purpose))
    return table(("Function", "Returns", "Purpose"), rows)


def members(kind: type) -> Iterator[str]:
    if issubclass(kind, enum.Enum):
        yield from kind.__members__
    elif dataclasses.is_dataclass(kind):
        yield from (field.name for field in dataclasses.fields(kind))
    else:
        yield from inspect.signature(kind).parameters
    if kind is api.Solver:  # to a user it is only settings
        return
    for name, member in vars(kind).items():
        if isinstance(member, property):
            yield name
        elif inspect.isfunction(getattr(kind, name, None)) and not name.startswith("_"):
            yield name + signature(getattr(kind, name))


def types() -> str:
    rows = []
    for name in api.__all__:
        if inspect.isclass(kind := getattr(api, name)):
            hidden = _INTERNAL.get(name, set())
            public = (member for member in members(kind) if member.partition("(")[0] not in hidden)
            rows.append((f"`{name}`", code(public)))
    return table(("Type", "Members"), rows)


def bounds() -> str:
    rows = []
    for theorem in map(theorem_named, THEOREMS):
        ranges = (f"`{b.name}`: {b.least} to {b.most}" for b in theorem.bounds)
        scope = theorem.scope.format(**theorem.default_bounds)
        rows.append((f"[{theorem.name}](#{theorem.name})", scope, "; ".join(ranges)))
    return table(("Rule", "Proved by default for", "`--bound`"), rows)


def known_bugs(is_fixed: bool) -> str:
    def example(arguments: str) -> str:
        pair = re.fullmatch(r"--before corpus/bugs/(.*?)\.before.*", arguments)
        return f"`pair {pair[1]}`" if pair else arguments and f"`layoutcheck verify {arguments}`"

    rows = (
        (
            f"`{bug.name}`" + " (not recognised)" * (not (bug.sign or bug.complaint)),
            bug.what[0].upper() + bug.what[1:] + f" ({bug.upstream})" * bool(bug.upstream),
            "the lowering to LLVM" if bug.pass_name == "-to-llvm" else bug.pass_name,
            bug.releases,
            bug.workaround,
            example(bug.example),
        )
        for bug in KNOWN_BUGS
        if bug.is_fixed == is_fixed and bug not in HUNTED_BUGS
    )
    return table(("Name", "Bug", "Pass", "Seen in", "Workaround", "Example"), rows)


def hunted_bugs() -> str:
    parts = []
    for bug in HUNTED_BUGS:
        path = DOCS.parent / "corpus" / "hunted" / f"{bug.name}.py"
        settings, _, text = path.read_text("utf-8").split("\n", 2)
        kernel = re.sub(r"(?m)^(from|import) .*\n", "", text).lstrip()
        facts = {
            "Pass": "the lowering to LLVM" if bug.pass_name == "-to-llvm" else bug.pass_name,
            "Seen in": bug.releases,
            "Workaround": bug.advice,
            "Confirmed": bug.confirmed,
            "Upstream": bug.upstream or "none found",
        }
        listed = "".join(f"- {key}: {value}\n" for key, value in facts.items())
        what, code = bug.what[0].upper() + bug.what[1:], f"```python\n{settings}\n{kernel}```"
        parts.append(f"### `{bug.name}`\n\n{what}.\n\n{code}\n\n{listed}")
    return "\n".join(parts)


def gpus() -> str:
    rows = (
        (f"`{name}`", gpu["product"], str(gpu["warp_size"]), f"{gpu['shared_memory_kib']} KiB")
        for name, gpu in known_stand_ins().values()
    )
    return table(("Target", "Shown as", "Warp size", "Shared memory"), rows)


def scope(on: declared.Scope) -> str:
    if isinstance(on, Effect):
        return "Accesses to global memory" if on is Effect.GLOBAL else "Reads of shared memory"
    return "Any known op" if on == declared.KNOWN_OPS else code(on.split())


def inert() -> str:
    rows = ((code(each.names.split()), scope(each.on), each.reason) for each in declared.INERT)
    return table(("Attributes", "On", "Why no value depends on them"), rows)


def claims() -> str:
    def links(rules: str) -> str:
        return ", ".join(f"[{rule}](rules.md#{rule})" for rule in rules.split())

    rows = ((code(c.names.split()), scope(c.on), links(c.rules)) for c in declared.CLAIMS)
    return table(("Attributes", "On", "Checked by"), rows)


def assumptions() -> str:
    def holders(roles: Role | None) -> str:
        if roles is None:
            return "Every pass and pair"
        names = (name for t in TARGETS for name, role in t.passes.items() if role & roles)
        return code(dict.fromkeys(names))

    rows = ((f"`{each}`", each.statement, holders(GRANTED_TO[each])) for each in api.Assumption)
    return table(("Name", "Statement", "Granted to"), rows)


PARTS = {
    "fixed_bugs": lambda: known_bugs(is_fixed=True),
    "present_bugs": lambda: known_bugs(is_fixed=False),
    "hunted_bugs": hunted_bugs,
    "gpus": gpus,
    "assumptions": assumptions,
    "bounds": bounds,
    "claims": claims,
    "commands": commands,
    "formats": formats,
    "functions": functions,
    "inert": inert,
    "json": json_example,
    "keys": keys,
    "types": types,
}


def current_pages() -> dict[Path, str]:
    """The text that each page should have."""
    pages = {
        page: _PART.sub(lambda part: part[1] + PARTS[part[2]]() + part[3], page.read_text("utf-8"))
        for page in sorted(DOCS.rglob("*.md"))
    }
    return pages | {DOCS / "reference" / "rules.md": rule_pages.manual()}


if __name__ == "__main__":
    for path, text in current_pages().items():
        path.write_text(text, "utf-8")
