"""Prints the tables of docs/internals/performance.md, for the `layoutcheck` beside this Python.

python benchmarks/run.py commands
python benchmarks/run.py scaling
python benchmarks/run.py findings
python benchmarks/run.py lowering
python benchmarks/run.py large LOGS
python benchmarks/run.py triton LOGS TRITON_PYTHON
"""

import argparse
import gzip
import itertools
import lzma
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import generated
from measure import median, once, print_table

from verifier.reports.formats import FORMATS

LAYOUTCHECK = Path(sys.executable).with_name("layoutcheck")
CORPUS = Path(__file__).parent.parent / "corpus"
PROVED_LOG, REFUTED_LOG = (CORPUS / f"logs/{name}.log.gz" for name in ("row_sum", "sum_of_peaks"))
SMALL_MODULE = CORPUS / "views/reshape-flatten-ok.ttgir"
BLOCKED = (
    "#ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1],"
    " order = [1, 0]}>"
)
API = "import sys; from verifier import api; sys.exit(api.verify(sys.argv[1:]).verdict.exit_code)"
SMALL_LOWERING = CORPUS / "lowering/rem_by_range-3.9.0.log.gz"
TIMES_LOWERING = """
import sys, time
from verifier import api
api.verify(sys.argv[1])
start = time.process_time()
assert api.verify(sys.argv[2]).verdict == "proved"
print(time.process_time() - start)
"""
TRITON_READS = """
import pathlib, sys
from triton._C.libtriton import amd, ir, nvidia
context = ir.context()
for dialects in (ir, nvidia, amd):
    dialects.load_dialects(context)
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    try:
        ir.parse_mlir_module(str(path), context)
    except RuntimeError:
        pass
"""


def written(path, text, times=1):
    """In pieces, since a child's peak memory counts from this process's."""
    with path.open("w") as file:
        file.writelines([text] * times)
    return path


def unzipped(log):
    return gzip.decompress(log.read_bytes()).decode()


def pair(name):
    sides = (
        ("--" + side, CORPUS / f"{name}.{side}.{kind}")
        for side in ("before", "after")
        for kind in ("ttgir", "mlir")
    )
    return [word for flag, path in sides if path.exists() for word in (flag, path)]


def commands(folder, options):
    right = written(folder / "right.log", unzipped(PROVED_LOG), 100)
    wrong = written(folder / "wrong.log", unzipped(REFUTED_LOG), 100)
    faulty_module = CORPUS / "views/reshape-flatten-bad.ttgir"
    small_type, large_type = (
        f"tensor<{shape}xf32, {BLOCKED}>" for shape in ("16x32", "65536x65536")
    )
    merge = next(CORPUS.glob("concat/*-ok.after.mlir")).name.removesuffix("-ok.after.mlir")
    cases = [
        ("`--help`", 0, ["--help"]),
        ("`rules`", 0, ["rules"]),
        ("`verify`, a module with a reshape, proved", 0, ["verify", SMALL_MODULE]),
        ("`verify`, the same, refuted", 1, ["verify", faulty_module]),
        ("`verify`, a pair, proved", 0, ["verify", *pair("bugs/sum-of-maxima-ok")]),
        ("`verify`, a pair, refuted", 1, ["verify", *pair("bugs/sum-of-maxima-bad")]),
        ("`verify`, a concat merge, proved", 0, ["verify", *pair(f"concat/{merge}-ok")]),
        ("`verify`, a concat merge, refuted", 1, ["verify", *pair(f"concat/{merge}-bad")]),
        ("`verify`, 1 compile, proved", 0, ["verify", PROVED_LOG]),
        ("`verify`, 1 compile, refuted", 1, ["verify", REFUTED_LOG]),
        ("`verify`, 100 compiles, proved", 0, ["verify", "-j1", right]),
        *(
            (f"`verify -f {name}`, 100 compiles, refuted", 1, ["verify", "-j1", "-f", name, wrong])
            for name in FORMATS
        ),
        ("`run`, a command that compiles nothing", 2, ["run", "--", "true"]),
        ("`layout`, 16x32", 0, ["layout", small_type]),
        ("`layout`, 65536x65536", 0, ["layout", large_type]),
        ("`layout --reshape`, 65536x65536", 0, ["layout", large_type, "--reshape", "4294967296"]),
        ("`explain`, 1 compile", 0, ["explain", PROVED_LOG]),
        ("`explain`, 100 compiles", 0, ["explain", right]),
        ("`prove`", 0, ["prove"]),
    ]
    cases = [(name, code, [LAYOUTCHECK, *words]) for name, code, words in cases]
    cases += [
        ("`api.verify`, 1 compile, proved", 0, [sys.executable, "-c", API, PROVED_LOG]),
        ("`api.verify`, 100 compiles, proved", 0, [sys.executable, "-c", API, right]),
        ("`api.verify`, 100 compiles, refuted", 1, [sys.executable, "-c", API, wrong]),
    ]
    rows = [
        (name, median(words, 1 if name == "`prove`" else options.repeats, code))
        for name, code, words in cases
    ]
    kept = [LAYOUTCHECK, "verify", "-j1", right]
    for name in ("`verify`, 100 equal compiles, an empty cache", "`verify`, the same again"):
        rows.append((name, once(kept, cache=str(folder / "cache"))))
    rows.append(
        (
            "`reduce`, 1 compile",
            median([LAYOUTCHECK, "reduce", REFUTED_LOG, "--output", folder / "bug"], 1),
        )
    )
    print_table(
        ("Command", "CPU s", "MB"), [(name, cost.cpu, round(cost.megabytes)) for name, cost in rows]
    )


def scaling(folder, options):
    def files(count):
        (many := folder / f"files{count}").mkdir()
        for number in range(count):
            written(many / f"{number}.log", generated.rewritten(generated.chain(20 + number % 50)))
        return many

    def logged(make):
        return lambda count: written(folder / "generated.log", make(count))

    chain = generated.chain
    kinds = [
        ("Ops in one def-use chain", 5000, logged(lambda n: generated.rewritten(chain(n)))),
        ("Loop-carried values", 500, logged(lambda n: generated.rewritten(generated.carried(n)))),
        ("Depth of a loop nest", 15, logged(lambda n: generated.rewritten(generated.nest(n)))),
        ("Snapshots", 200, logged(lambda n: generated.rewritten(chain(100), snapshots=n))),
        ("Files", 200, files),
    ]

    def cpu(path):
        return median([LAYOUTCHECK, "verify", "-j1", path], options.repeats).cpu

    rows = ((name, count, cpu(make(count)), cpu(make(10 * count))) for name, count, make in kinds)
    print_table(("What grows", "n", "CPU s at n", "CPU s at 10 n"), rows)
    sizes = [
        (size, cpu(logged(lambda n: generated.rewritten(chain(100), n))(size)))
        for size in (2**7, 2**20)
    ]
    print_table(("Elements of each tensor", "CPU s"), sizes)


def findings(folder, options):
    """One pass brings in n encoding conflicts, and the next one inherits them."""
    cases = [(f"`-f {name}`", 1, ["-f", name]) for name in FORMATS]
    baseline = ["--baseline", folder / "baseline.json"]
    cases += [("`--update-baseline`", 0, [*baseline, "--update-baseline"])]
    cases += [("`--baseline`", 0, baseline)]
    columns = []
    for count in (300, 3000):
        right, wrong = generated.conflicts(count, False), generated.conflicts(count)
        edited = wrong.replace("tt.return", "%unused = arith.addi %n, %n : i32\ntt.return")
        log = written(folder / "conflicts.log", generated.log(right, wrong, edited))
        # What the values are in IR that is not well formed is beside the point.
        verify = [LAYOUTCHECK, "verify", "-j1", "--skip-rule", "value-changed", log]
        columns.append([median([*verify, *w], options.repeats, code).cpu for _, code, w in cases])
    rows = [(name, a, b, b / a) for (name, *_), a, b in zip(cases, *columns, strict=True)]
    print_table(("Options", "CPU s, 300 conflicts", "CPU s, 3,000", "Ratio"), rows)


def lowering(folder, options):
    """The CPU time to read and prove one lowering, in a process that has made its imports."""
    rows = []
    for log in sorted(Path(__file__).parent.glob("lowered/*.log.xz")):
        text = lzma.decompress(log.read_bytes()).decode()
        command = [
            sys.executable,
            "-c",
            TIMES_LOWERING,
            SMALL_LOWERING,
            written(folder / "k.log", text),
        ]
        seconds = [float(subprocess.check_output(command)) for _ in range(options.repeats)]
        lines = text.rpartition("IR Dump")[2].count("\n")
        rows.append((log.name.removesuffix(".log.xz"), f"{lines:,}", statistics.median(seconds)))
    print_table(("Kernel", "Lowered lines", "CPU s"), rows)


def large(folder, options):
    logs = itertools.cycle(sorted(options.logs.glob("*.log.gz")))
    with (big := folder / "large.log").open("wb") as file:
        while file.tell() < 10**9:
            with gzip.open(next(logs)) as log:
                shutil.copyfileobj(log, file)

    def piped(jobs):
        with subprocess.Popen(["cat", big], stdout=subprocess.PIPE) as cat:
            return once([LAYOUTCHECK, "verify", "--jobs", jobs, "-"], cat.stdout)

    rows = [(f"pipe, `--jobs {jobs}`", piped(jobs)) for jobs in (1, 2)]
    rows += [
        (f"file, `--jobs {jobs}`", once([LAYOUTCHECK, "verify", "--jobs", jobs, big]))
        for jobs in (1, 2)
    ]
    header = (
        f"{big.stat().st_size / 10**9:.2f} GB",
        "Wall s",
        "CPU s",
        "MB of the largest process",
    )
    print_table(header, [(name, cost.wall, cost.cpu, round(cost.megabytes)) for name, cost in rows])


def triton(folder, options):
    """Triton only parses and verifies the snapshots above the LLVM level, cut out for it."""
    logs = sorted(options.logs.glob("*-3.9.0.log.gz"))
    (snapshots := folder / "snapshots").mkdir()
    for log in logs:
        parts = re.split(r"^(// -----// .*)$", unzipped(log), flags=re.MULTILINE)
        for number, (header, text) in enumerate(zip(parts[1::2], parts[2::2], strict=True)):
            if "// IR Dump Before" in header and "llvm.func" not in text:
                written(snapshots / f"{log.name}.{number}.mlir", text)
    (small := folder / "small").mkdir()
    written(small / "module.mlir", SMALL_MODULE.read_text())
    rows = []
    for name, theirs, ours in (
        (f"{len(logs)} logs", snapshots, logs),
        ("One small module", small, [SMALL_MODULE]),
    ):
        sides = [options.python, "-c", TRITON_READS, theirs], [LAYOUTCHECK, "verify", *ours]
        turns = [[once(command).cpu for command in sides] for _ in range(options.repeats)]
        their_cpu, our_cpu = map(statistics.median, zip(*turns, strict=True))
        rows.append((name, their_cpu, our_cpu, their_cpu / our_cpu))
    print_table(("Input", "Triton reads, CPU s", "layoutcheck proves, CPU s", "Ratio"), rows)


def main():
    tables = {
        table.__name__: table for table in (commands, scaling, findings, lowering, large, triton)
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("table", choices=tables)
    parser.add_argument("logs", nargs="?", type=Path, help="a folder of .log.gz files")
    parser.add_argument("python", nargs="?", help="an interpreter with triton==3.9.0")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        tables[options.table](Path(folder), options)


if __name__ == "__main__":
    main()
