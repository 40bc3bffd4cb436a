"""Run by Triton's interpreter: lowers each TTGIR module of a JSON list on standard input.

For each it prints one line of JSON: the module that goes into the lowering to LLVM and the one that
comes out, or null if Triton fails. Each module has a process of its own, since Triton aborts on some.
"""

import json
import os
import re
import resource
import signal
import sys
import tempfile
from pathlib import Path

from triton._C.libtriton import amd, ir, nvidia
from triton.backends import compiler
from triton.compiler.compiler import make_backend

SECONDS = 60


def run(manager, module):
    try:
        manager.run(module, "oracle")
    except TypeError:  # before 3.6, a run has no name
        manager.run(module)


def lower(path, answers):
    """Runs the back end's own pipeline, and stops it at the lowering."""
    text = path.read_text()
    name, chip = re.search(r'ttg\.target = "(\w+):(\w+)"', text).groups()
    lanes = int(re.search(r'threads-per-warp" = (\d+)', text)[1])
    backend = make_backend(compiler.GPUTarget(name, int(chip) if name == "cuda" else chip, lanes))
    options = backend.parse_options({"num_warps": int(re.search(r'num-warps" = (\d+)', text)[1])})
    context, stages = ir.context(), {}
    ir.load_dialects(context)
    backend.load_dialects(context)
    module = ir.parse_mlir_module(str(path), context)
    module.context = context
    passes = (nvidia if name == "cuda" else amd).passes.ttgpuir
    add_lowering = passes.add_to_llvmir

    def stop_here(manager, *arguments):
        run(manager, module)
        before, manager = str(module), ir.pass_manager(context)
        add_lowering(manager, *arguments)
        run(manager, module)
        os.write(answers, json.dumps([before, str(module)]).encode())
        os._exit(0)

    passes.add_to_llvmir = stop_here
    backend.add_stages(stages, options, compiler.Language.TRITON)
    stages["llir"](module, {})


def answer(path):
    with tempfile.TemporaryFile() as answers:
        if not (child := os.fork()):
            try:
                signal.alarm(SECONDS)
                lower(path, answers.fileno())
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        answers.seek(0)
        return answers.read().decode().replace(str(path), path.name) or "null"


def main():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernel.ttgir")
        for text in json.load(sys.stdin):
            path.write_text(text)
            print(answer(path), flush=True)


main()
