"""The files of a bug report."""

from __future__ import annotations

import shlex
from dataclasses import replace
from pathlib import PurePath

from verifier.reports.diagnostic import plain_diagnostic
from verifier.reports.formats import render
from verifier.reports.markdown_report import code_block, code_span
from verifier.tools.reduce.compilers import SCRIPT, Compiler
from verifier.tools.reduce.draft import Draft
from verifier.tools.reduce.faults import FaultToReduce
from verifier.tools.reduce.reduction import Reduction, side_names

REPORT, WITNESS, LIT_TEST = "report.md", "witness.json", "test.mlir"
WHAT_GOES_WRONG, FROM_COMPILER = "## What goes wrong\n", "The pass turns"


def planned_names(fault: FaultToReduce, compiler: Compiler | None) -> list[str]:
    """What `bundle` may write, whether or not the compiler turns out to show the fault."""
    names = side_names(fault)
    if fault.flag and len(names) == 2:
        names.append(_input_name(names[0]))
    if compiler is not None:
        names += [LIT_TEST, SCRIPT.name] if compiler.is_python else [LIT_TEST]
    return [*names, REPORT, WITNESS]


def bundle(reduction: Reduction) -> dict[str, str]:
    case, flag = reduction.case, reduction.fault.flag
    files = {side.file: side.text for side in case.sides}
    if reduction.compiler is None and flag and len(case.sides) == 2:
        files[_input_name(case.sides[0].file)] = reduction.whole.sides[0].text
    if reduction.compiler is not None and flag:
        files[LIT_TEST] = _lit_test(
            case.sides[0], flag, reduction.compiler.rejects(case.sides[0].text)
        )
        if reduction.compiler.is_python:
            files[SCRIPT.name] = SCRIPT.read_text(encoding="utf-8")
    files[WITNESS] = render(replace(case.report, findings=[case.finding]), "json")
    files[REPORT] = _report(reduction)
    return files


def _input_name(before: str) -> str:
    return "input" + PurePath(before).suffix


def _lit_test(before: Draft, flag: str, fails_by_itself: bool) -> str:
    """It fails until the pass is fixed."""
    command = f"triton-opt %s {shlex.quote(flag).replace('%', '%%')}"
    if fails_by_itself:
        lines = [f"RUN: {command} | FileCheck %s", "CHECK: func"]
    else:
        lines = [f"RUN: {command} -o %t", "RUN: layoutcheck verify --before %s --after %t"]
    return "".join(f"// {line}\n" for line in lines) + f"\n{before.text}"


def _report(reduction: Reduction) -> str:
    fault, case, compiler = reduction.fault, reduction.case, reduction.compiler
    name = fault.flag.lstrip("-").partition("=")[0] if fault.flag else None
    python = fault.finding.python
    facts = {
        "Pass": name,
        "Version": compiler.version if compiler else fault.version,
        "Target": fault.modules[-1].attributes.get("ttg.target"),
        "Source": python and f"{PurePath(python.file).name}:{python.line}",
    }
    where = f" in {code_span(case.finding.function)}" if case.finding.function else ""
    after = f" after {code_span(name)}" if name else ""
    parts = [
        f"# {code_span(case.finding.rule)}{where}{after}\n",
        "".join(f"- {key}: {code_span(str(value))}\n" for key, value in facts.items() if value),
        WHAT_GOES_WRONG,
        code_block(plain_diagnostic(case.finding)),
        "## To reproduce\n",
        *_reproduction(reduction),
    ]
    for side in case.sides:
        parts += [f"## `{side.file}`\n", code_block(side.text, "mlir")]
    return "\n".join(parts)


def _reproduction(reduction: Reduction) -> list[str]:
    names, flag = [side.file for side in reduction.case.sides], reduction.fault.flag
    if len(names) == 1:
        return [code_block(f"layoutcheck verify {names[0]}", "sh")]
    verify = f"layoutcheck verify --before {names[0]} --after {names[1]}"
    if flag is None:
        return [code_block(verify, "sh")]
    if reduction.compiler is not None:
        commands = [f"triton-opt {names[0]} {shlex.quote(flag)}", verify]
        if reduction.compiler.is_python:
            commands.insert(
                1, f"# or, with the wheel: python {SCRIPT.name} {names[0]} {shlex.quote(flag)}"
            )
        return [
            f"{FROM_COMPILER} `{names[0]}` into `{names[1]}`, dead code aside.\n",
            code_block("\n".join(commands), "sh"),
        ]
    whole = _input_name(names[0])
    return [
        code_block(f"{verify}\ntriton-opt {whole} {shlex.quote(flag)}", "sh"),
        f"The two modules are slices of the pass's input and output. The pass was not run on the"
        f" slice; its whole input is `{whole}`.\n",
        *([f"{code_span(reduction.warning)}\n"] if reduction.warning else []),
    ]
