"""Certifies the logs and the pairs in some folders, and fails if too few proofs are certified.

python benchmarks/certified.py FOLDER... [--min 0.98] [--jobs N]

A log is named `*.log*`, and a pair `NAME.before.EXT` and `NAME.after.EXT`. A proof that Z3
contradicts fails the run whatever the share. A proved lowering to LLVM counts as not certified.
"""

import argparse
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from verifier import api

OPTIONS = api.Options(certify=True)


def outcome(path):
    """The proved runs of a log or of a pair's before, and the internal errors."""
    if ".before." in path.name:
        after = path.with_name(path.name.replace(".before.", ".after."))
        report = api.verify_pair(path, after, OPTIONS)
    else:
        report = api.verify(path, OPTIONS)
    errors = [f"{path}: {f.message}" for f in report.findings if f.rule == "internal-error"]
    return [run for run in report.passes if run.values is api.Values.PROVED], errors


def started(folder, pool):
    """The folder's outcomes. The largest inputs go first, so that no core is left with one."""
    inputs = sorted([*folder.glob("*.log*"), *folder.glob("*.before.*")])
    return pool.map(outcome, sorted(inputs, key=lambda path: -path.stat().st_size))


def is_certified(folder, outcomes, least):
    runs, errors = [], []
    for more_runs, more_errors in outcomes:
        runs += more_runs
        errors += more_errors
    left = [run for run in runs if not run.certified]
    share = 1 - len(left) / len(runs) if runs else 0
    print(f"{folder}: {len(runs) - len(left)} of {len(runs)} proved runs certified ({share:.1%})")
    for part, count in Counter(part for run in runs for part in run.trusted).most_common():
        print(f"  {count} took for granted: {part}")
    for line in (*(f"{run.file}: {run.name}: {run.reason}" for run in left), *errors):
        print(f"  {line}")
    return share >= least and not errors


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--min", type=float, default=0.98, help="the share, in each folder")
    parser.add_argument("--jobs", type=int, help="processes; by default, one for each core")
    options = parser.parse_args()
    with ProcessPoolExecutor(options.jobs) as pool:
        outcomes = [(folder, started(folder, pool)) for folder in options.folders]
        verdicts = [is_certified(*each, options.min) for each in outcomes]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
