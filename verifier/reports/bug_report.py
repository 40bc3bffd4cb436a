"""The files of a bug report."""

from __future__ import annotations

import shlex
from dataclasses import replace
from pathlib import PurePath

from verifier.reports.diagnostic import plain_diagnostic
from verifier.reports.formats import render
from verifier.reports.markdown_report import code_block, code_span
from verifier.reports.witness_script import script_for_ir
from verifier.tools.reduce.compilers import SCRIPT, Compiler
from verifier.tools.reduce.draft import Draft
from verifier.tools.reduce.faults import FaultToReduce
from verifier.tools.reduce.launches import launch_of
from verifier.tools.reduce.reduction import Reduction, ir_suffix, side_names

REPORT, WITNESS, LIT_TEST = "report.md", "witness.json", "test.mlir"
WHAT_GOES_WRONG, FROM_COMPILER = "## What goes wrong\n", "The pass turns"
TO_REPRODUCE, GPU_SCRIPT = "## To reproduce\n", "witness.py"
FAILS_ON = "The pass was run, and fails on"
_LONGEST_REPORT = 60_000  # GitHub takes 65,536 characters, and a hunt adds its kernel


def planned_names(fault: FaultToReduce, compiler: Compiler | None) -> list[str]:
    """What `bundle` may write, whether or not the compiler turns out to show the fault."""
    names = side_names(fault)
    if fault.flag and len(names) == 2:
        names.append(_input_name(names[0]))
    if compiler is not None:
        names += [LIT_TEST, SCRIPT.name] if compiler.is_python else [LIT_TEST]
    return [*names, REPORT, WITNESS, *[GPU_SCRIPT] * _has_gpu_script(fault)]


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
    if script := _gpu_script(reduction):
        files[GPU_SCRIPT] = script
    files[WITNESS] = render(replace(case.report, findings=[case.finding]), "json")
    files[REPORT] = _report(reduction, GPU_SCRIPT in files)
    return files


def _has_gpu_script(fault: FaultToReduce) -> bool:
    return bool(fault.finding.lowered) or "program_id" in fault.finding.counterexample


def _gpu_script(reduction: Reduction) -> str | None:
    """It runs the reduced kernel, unless that takes tensors, or is only a slice of a lowering."""
    fault, case = reduction.fault, reduction.case
    if not _has_gpu_script(fault):
        return None
    whole = Draft.of(fault.modules[-1], side_names(fault)[0])
    choices = [(fault.finding, fault.modules[0], whole)]
    if not fault.finding.lowered:
        choices.insert(0, (case.finding, case.sides[0].module, case.sides[-1]))
    for finding, before, after in choices:
        if witness := launch_of(finding, before):
            return script_for_ir(after.text, ir_suffix(after.module), witness)
    return None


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


def _report(reduction: Reduction, has_script: bool) -> str:
    fault, case, compiler = reduction.fault, reduction.case, reduction.compiler
    name = fault.flag.lstrip("-").partition("=")[0] if fault.flag else None
    python = fault.finding.python
    facts = {
        "Pass": name,
        "Version": compiler.version if compiler else fault.version,
        "Target": fault.modules[-1].attributes.get("ttg.target"),
        "Source": python and f"{PurePath(python.file).name}:{python.line}",
        "Known to layoutcheck as": fault.finding.known_bug,
    }
    where = f" in {code_span(case.finding.function)}" if case.finding.function else ""
    after = f" {'in' if fault.is_crash else 'after'} {code_span(name)}" if name else ""
    parts = [
        f"# {code_span(case.finding.rule)}{where}{after}\n",
        "".join(f"- {key}: {code_span(str(value))}\n" for key, value in facts.items() if value),
        WHAT_GOES_WRONG,
        code_block(plain_diagnostic(case.finding)),
        TO_REPRODUCE,
        *(_crash_reproduction if fault.is_crash else _reproduction)(reduction),
    ]
    if has_script:
        parts.append(f"On a GPU, `python {GPU_SCRIPT}` prints what it expected and what it got.\n")
    if has_script and "undefined" in case.finding.counterexample:
        parts.append("The behaviour is undefined, so a run may store the right values.\n")
    for side in case.sides:
        parts.append(f"## `{side.file}`\n")
        fits = sum(map(len, parts)) + len(side.text) < _LONGEST_REPORT
        parts.append(code_block(side.text, "mlir") if fits else "It is too long for an issue.\n")
    return "\n".join(parts)


def _pass_commands(name: str, flag: str, has_script: bool) -> list[str]:
    arguments = f"{name} {shlex.quote(flag)}"
    with_wheel = f"# or, with the wheel: python {SCRIPT.name} {arguments}"
    return [f"triton-opt {arguments}", *[with_wheel] * has_script]


def _crash_reproduction(reduction: Reduction) -> list[str]:
    name, compiler = reduction.case.sides[0].file, reduction.compiler
    commands = _pass_commands(
        name, reduction.fault.flag or "", bool(compiler and compiler.is_python)
    )
    return [
        f"{FAILS_ON} `{name}`." if compiler else f"`{name}` is the whole input of the pass.",
        f"The input is well formed if `layoutcheck verify {name}` proves it.\n",
        code_block("\n".join(commands), "sh"),
        *([f"{code_span(reduction.warning)}\n"] if reduction.warning else []),
    ]


def _reproduction(reduction: Reduction) -> list[str]:
    names, flag = [side.file for side in reduction.case.sides], reduction.fault.flag
    if len(names) == 1:
        return [code_block(f"layoutcheck verify {names[0]}", "sh")]
    verify = f"layoutcheck verify --before {names[0]} --after {names[1]}"
    if flag is None:
        return [code_block(verify, "sh")]
    if reduction.compiler is not None:
        commands = [*_pass_commands(names[0], flag, reduction.compiler.is_python), verify]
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
