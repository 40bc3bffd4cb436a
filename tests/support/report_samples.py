"""Small inputs for the tests of reports, baselines and settings."""

import subprocess
from collections import Counter
from dataclasses import replace

from processes import LAYOUTCHECK

from verifier import api
from verifier.core.configs import Config, ConfigCheck
from verifier.core.findings import (
    Cell,
    Excerpt,
    Finding,
    Grid,
    PassRun,
    Report,
    Table,
    Values,
    Verdict,
)
from verifier.core.source import PythonLine, Source

HEAD = """\
#rows = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [4, 8], warpsPerCTA = [1, 1], order = [1, 0]}>
#flat = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [1], order = [0]}>
#pairs = #ttg.blocked<{sizePerThread = [2], threadsPerWarp = [32], warpsPerCTA = [1], order = [0]}>
module attributes {"ttg.num-warps" = 1 : i32, "ttg.threads-per-warp" = 32 : i32} {
  tt.func @kernel(%x: tensor<8x8xi32, #rows>, %y: tensor<8x8xi32, #rows>, %p: !tt.ptr<i32>, %n: i32) {
"""
GOOD_RESHAPE = "%a = tt.reshape %x : tensor<8x8xi32, #rows> -> tensor<64xi32, #flat>"
BAD_RESHAPE = "%a = tt.reshape %x : tensor<8x8xi32, #rows> -> tensor<64xi32, #pairs>"
RULE = "reshape-moves-element"
PASS = "tritongpu-remove-layout-conversions"


def module(*ops):
    return HEAD + "".join(f"    {op}\n" for op in ops) + "    tt.return\n  }\n}\n"


def log(before, after, name=PASS):
    """A compile in which the pass `name` turns `before` into `after`."""
    header = "// -----// IR Dump Before Pass: {} ('builtin.module' operation) //----- //\n"
    return header.format(name) + before + "\n" + header.format("symbol-dce") + after + "\n"


GOOD = module(GOOD_RESHAPE)
BAD = module(BAD_RESHAPE + ' loc("kernel.py":31:4)')
BAD_LOG = log(GOOD, BAD)


def run_process(*arguments, **options):
    """For what only a real process shows: signals, pipes, devices and imports."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    return subprocess.run([*LAYOUTCHECK, *map(str, arguments)], text=True, timeout=60, **options)


def report_of_configs():
    """One fault, which BLOCK=32 and BLOCK=64 have and BLOCK=128 lacks."""
    report = api.verify_text(BAD_LOG)
    configs = [Config("kernel", "cuda:90", constexprs=(("BLOCK", n),)) for n in ("32", "64", "128")]
    checks = [ConfigCheck(config, frozenset([PASS]), frozenset(), False) for config in configs]
    findings = [replace(report.findings[0], config=config) for config in configs[:2]]
    return replace(report, findings=findings, configs=checks)


def report_full_of(text):
    """A report with `text` in every place that an input can reach."""
    source = Source(text, f"{text}\n%0 = {text}")
    finding = Finding(
        RULE,
        Verdict.REFUTED,
        text,
        (Excerpt(text, 1, text, text, text, PythonLine(text, 0, 0)),),
        (Table((text, text), ((text, text),)),),
        (Grid(text, ((Cell(text, 0, text),),), text, marked=(0, 0)),),
        (text, "word " * 18 + text),
        text,
        {text: text},
        *(text, 1, text, text, text, source, source),
    )
    return Report(
        findings=[finding, replace(finding, verdict=Verdict.ERROR)],
        remarks=[replace(finding, verdict=Verdict.PROVED)],
        known=[finding],
        passes=[PassRun(text, text, values, 1, text, (text,), text) for values in Values],
        files=[text, text + "2"],
        skipped=Counter({text: 1}),
    )
