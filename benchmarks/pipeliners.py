"""Times the proof of each pipeliner's run in some logs, and fails if one is slow or not proved.

$TRITON benchmarks/kernels/compile_logs.py LOGS --kernels '^matmul_swizzled$' --last-stage ttgir
python benchmarks/pipeliners.py LOGS/* [--most 0.1]

The time is the CPU time of the proof, that of the waits included, without imports and reading.
Each is taken in a new process, so that no run finds the work of another in a cache.
"""

import argparse
import gc
import gzip
import importlib
import multiprocessing
import pkgutil
import re
import statistics
import sys
import time
from itertools import pairwise
from pathlib import Path

from measure import print_table

import verifier.prover
from verifier.core.findings import Values
from verifier.grammar import parse_modules
from verifier.rules.registry import Context
from verifier.rules.values.allowances import allowance_of
from verifier.rules.values.judge import Judge

PIPELINER = re.compile(r"IR Dump Before \S+ \(?(triton(?:amd)?gpu-pipeline)\b")


def runs_in(log):
    """Each pipeliner's name, and the snapshots before and after it."""
    parts = gzip.decompress(log.read_bytes()).decode().split("// -----// ")
    for old, new in pairwise(part for part in parts if part.startswith("IR Dump Before")):
        if found := PIPELINER.match(old):
            yield found[1], old.partition("\n")[2], new.partition("\n")[2]


def timed(name, *snapshots):
    before, after = (parse_modules(text)[0] for text in snapshots)
    gc.freeze()  # as in a worker of the command: a collection would copy the parent's pages
    start = time.process_time()
    values = Judge().compare(before, after, Context(), allowance_of(name)).values
    return values, time.process_time() - start


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("logs", nargs="+", type=Path, help=".log.gz files")
    parser.add_argument("--most", type=float, default=0.1, metavar="SECONDS")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    for module in pkgutil.walk_packages(verifier.prover.__path__, "verifier.prover."):
        importlib.import_module(module.name)
    rows, passes = [], True
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        for log in options.logs:
            for run in runs_in(log):
                outcomes = [pool.apply(timed, run) for _ in range(options.repeats)]
                values, seconds = outcomes[0][0], statistics.median(x for _, x in outcomes)
                passes &= values is Values.PROVED and seconds <= options.most
                rows.append((log.name, values.value, f"{seconds:.3f}"))
    print_table(("Log", "Values", "CPU seconds"), rows)
    return not (rows and passes)


if __name__ == "__main__":
    sys.exit(main())
