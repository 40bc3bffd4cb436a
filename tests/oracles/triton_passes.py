"""Runs real passes on modules. Each input line is `[text, passes]` as JSON.

Each output line is the list of the modules that the passes left, in turn. It is cut short where a
pass fails, aborts or takes too long, which is why every module gets a process of its own.
"""

import json
import os
import signal
import sys
import tempfile

from triton._C.libtriton import ir, nvidia, passes

SECONDS = 3


def run(text, names, output):
    context = ir.context()
    ir.load_dialects(context)
    nvidia.load_dialects(context)
    with tempfile.NamedTemporaryFile("w", suffix=".ttgir") as file:
        file.write(text)
        file.flush()
        module = ir.parse_mlir_module(file.name, context)
    for name in ["", *names]:
        if name:
            manager = ir.pass_manager(context)
            group, _, adder = name.partition(".")
            getattr(getattr(passes, group), f"add_{adder}")(manager)
            manager.run(module, "test")
        print(json.dumps(module.str_nodebug()), file=output, flush=True)


for line in sys.stdin.readlines():
    with tempfile.TemporaryFile("w+") as output:
        if (child := os.fork()) == 0:
            signal.alarm(SECONDS)
            try:
                run(*json.loads(line), output)
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        output.seek(0)
        print(json.dumps([json.loads(text) for text in output if text.endswith("\n")]), flush=True)
