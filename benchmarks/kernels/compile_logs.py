"""Compile the kernels of this folder without a GPU, and keep each compile's pass log.

    python benchmarks/kernels/compile_logs.py LOGS --target cuda:90 --target hip:gfx942
    layoutcheck verify LOGS

The Triton of the running interpreter does the work. A log is KERNEL-TARGET-VERSION.log.gz.
For an AMD target, Triton 3.4 needs $TRITON_HIP_LLD_PATH set to an `ld.lld`.

Some kernels show bugs of Triton's, so their logs are not all `proved`. In 3.9.0:

    accumulate_*, row_fold_sum_of_max   optimize-thread-locality breaks most of them
    flatten_pairs                       remove-layout-conversions gives one reshape two orders
    nucleus_filter_4cta                 a reshape moves elements between CTAs
    choose_source (AMD)                 canonicalize-pointers aborts
    matmul_subtiled_2cta (cuda:100)     optimize-tmem-layouts aborts
"""

import argparse
import gzip
import importlib
import inspect
import multiprocessing
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

import triton
from catalogue import LAUNCHES
from triton.backends.compiler import GPUTarget
from triton.compiler.compiler import ASTSource, make_backend

TOPICS = [
    "accumulators",
    "attention",
    "control_flow",
    "indexing",
    "matmuls",
    "pipelines",
    "pointwise",
    "reductions",
    "shapes",
]
TARGETS = [
    *(f"cuda:{capability}" for capability in (80, 90, 100, 120)),
    *(f"hip:gfx{chip}" for chip in ("90a", "942", "950", "1100", "1250")),
]
RELEASE = tuple(int(part) for part in triton.__version__.split(".")[:2])
SECONDS_PER_COMPILE = 120


class FinishedError(Exception):
    """Ends a compile at the first stage that is not wanted."""


def source_of(launch, backend):
    signature, constants, hints, types = {}, {}, {}, iter(launch.types)
    for index, parameter in enumerate(inspect.signature(launch.function.fn).parameters.values()):
        if parameter.default is not parameter.empty:
            signature[parameter.name] = "constexpr"
            constants[parameter.name] = launch.constants.get(parameter.name, parameter.default)
            continue
        type_ = next(types)
        signature[parameter.name] = type_.lstrip("~")
        if type_[0] == "*" or type_ in ("i32", "i64"):
            hints[index,] = [["tt.divisibility", 16]]
        if type_[0] == "*" and backend == "hip":
            hints[index,].append(["tt.pointer_range", 32])
    if type(launch.function).__name__.startswith("Gluon"):
        from triton.experimental.gluon._runtime import GluonASTSource

        return GluonASTSource(launch.function, signature, constants, hints)
    return ASTSource(launch.function, signature, constants, hints)


def compile_into(log, launch, target, last_stage):
    """Runs in a child process, because a pass may abort."""
    os.dup2(log.fileno(), sys.stderr.fileno())
    backend, chip = target.split(":")
    lanes = 64 if chip.startswith("gfx9") else 32
    gpu = GPUTarget(backend, int(chip) if backend == "cuda" else chip, lanes)
    backend_class = type(make_backend(gpu))
    add_stages = backend_class.add_stages

    def finish(*_):
        raise FinishedError

    def add_wanted_stages(self, stages, *rest):
        add_stages(self, stages, *rest)
        names = list(stages)
        stages[names[names.index(last_stage) + 1]] = finish

    backend_class.add_stages = add_wanted_stages
    try:
        triton.compile(source_of(launch, backend), target=gpu, options=launch.options)
    except FinishedError:
        sys.stderr.flush()


def write_log(path, launch, target, last_stage):
    """Whether the compile succeeded. The log of one that failed is kept too."""
    with tempfile.TemporaryFile() as log:
        child = multiprocessing.get_context("fork").Process(
            target=compile_into, args=(log, launch, target, last_stage)
        )
        child.start()
        child.join(SECONDS_PER_COMPILE)
        child.kill()
        child.join()
        log.seek(0)
        with gzip.open(path, "wb", compresslevel=3) as packed:
            shutil.copyfileobj(log, packed)
    return child.exitcode == 0


def jobs(kernels, targets, spread):
    for position, (name, launch) in enumerate(LAUNCHES.items()):
        fitting = [target for target in targets if re.search(launch.targets, target)]
        if fitting and re.search(kernels, name) and re.match(launch.releases, triton.__version__):
            # Rotate, so that kernels and releases between them meet every target.
            start = (position * (spread or 0) + RELEASE[1]) % len(fitting)
            for target in (fitting[start:] + fitting[:start])[:spread]:
                yield name, launch, target


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="where the logs go")
    parser.add_argument("--target", action="append", help=f"default: {' '.join(TARGETS)}")
    parser.add_argument("--kernels", default="", metavar="REGEX", help="default: all")
    parser.add_argument("--spread", type=int, metavar="N", help="only N targets for each kernel")
    parser.add_argument("--last-stage", choices=["ttgir", "llir"], default="llir")
    arguments = parser.parse_args()
    for topic in TOPICS + ["gluon_kernels"] * (RELEASE >= (3, 6)):
        importlib.import_module(topic)
    arguments.folder.mkdir(parents=True, exist_ok=True)
    # The cache key hashes the whole compiler. Computed here, every child inherits it.
    triton.compiler.compiler.triton_key() if RELEASE < (3, 5) else triton.runtime.cache.triton_key()
    failed = 0
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(MLIR_ENABLE_DUMP="1", TRITON_ALWAYS_COMPILE="1", TRITON_CACHE_DIR=cache)
        wanted = jobs(arguments.kernels, arguments.target or TARGETS, arguments.spread)
        for name, launch, target in wanted:
            chip = target.removeprefix("hip:").replace(":", "")
            path = arguments.folder / f"{name}-{chip}-{triton.__version__}.log.gz"
            compiled = write_log(path, launch, target, arguments.last_stage)
            failed += not compiled
            print(path.name if compiled else f"{path.name}: the compile failed", flush=True)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
