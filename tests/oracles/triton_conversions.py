"""Run by Triton's interpreter: runs passes on each module of a JSON list on standard input.

The argument "lower" asks for the LLVM dialect, and "remove" for the output of
tritongpu-remove-layout-conversions. Each answer is a line with the text of the output, or one of
"refused" (the input), "invalid" (the output) and "dies" (it aborts or does not finish).
"""

import json
import multiprocessing
import resource
import signal
import sys
import tempfile
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

from triton._C.libtriton import amd, ir, nvidia, passes

SECONDS = 3


@cache
def loaded_context():
    context = ir.context()
    for dialects in (ir, nvidia, amd):
        dialects.load_dialects(context)
    return context


def transformed(text):
    signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS)
    context = loaded_context()
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "f.mlir")).write_text(text)
        try:
            module = ir.parse_mlir_module(str(path), context)
        except RuntimeError:
            return "refused"
    manager = ir.pass_manager(context)
    if sys.argv[1] == "remove":
        passes.ttgpuir.add_remove_layout_conversions(manager)
    elif "hip:" in text:
        amd.passes.ttgpuir.add_allocate_shared_memory(manager, "gfx942")
        amd.passes.ttgpuir.add_to_llvmir(manager, "gfx942", True)
    else:
        nvidia.passes.ttgpuir.add_allocate_shared_memory_nv(manager, 90, 84)
        nvidia.passes.ttgpuir.add_to_llvmir(manager, 90, 84)
    try:
        manager.run(module, "oracle")
    except RuntimeError:
        return "invalid"
    return module.str_nodebug()


def main():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    start_worker = partial(ProcessPoolExecutor, 1, multiprocessing.get_context("fork"))
    worker = start_worker()
    for text in json.load(sys.stdin):
        try:
            answer = worker.submit(transformed, text).result()
        except BrokenExecutor:
            answer, worker = "dies", start_worker()
        print(json.dumps(answer), flush=True)
    worker.shutdown()


main()
