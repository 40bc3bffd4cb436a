"""Run by Triton's interpreter: asks Gluon about each case of a JSON list on standard input.

A case with a `layout` gets its `repr`, and the MLIR of a type that has it. Any other is a kernel,
and gets the log of its compile up to LLVM. The kernel takes a tensor from the layout `held` to the
`other`. If that is a buffer's, the case also gets Gluon's `bank_conflicts`.
"""

import contextlib
import io
import json
import os
import sys
import tempfile

os.environ["MLIR_ENABLE_DUMP"] = "1"

from triton._C.libtriton import gluon_ir, ir, llvm
from triton.backends.compiler import GPUTarget, Language
from triton.compiler.compiler import make_backend
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon._runtime import GluonASTSource
from triton.experimental.gluon.language.amd import cdna5
from triton.experimental.gluon.language.nvidia import blackwell


@gluon.jit
def pointers(base, shape: gl.constexpr, layout: gl.constexpr):
    row = gl.arange(0, shape[0], gl.SliceLayout(1, layout))[:, None]
    return base + row * shape[1] + gl.arange(0, shape[1], gl.SliceLayout(0, layout))[None, :]


@gluon.jit
def stage(base, shape: gl.constexpr, held: gl.constexpr, other: gl.constexpr):
    tile = gl.load(pointers(base, shape, held))
    buffer = gl.allocate_shared_memory(tile.dtype, shape, other)
    gl.static_print(gl.bank_conflicts(tile.type, buffer.type))
    buffer.store(tile)
    gl.store(pointers(base, shape, held), buffer.load(held))


@gluon.jit
def convert(base, shape: gl.constexpr, held: gl.constexpr, other: gl.constexpr):
    tile = gl.load(pointers(base, shape, held))
    gl.store(pointers(base, shape, other), gl.convert_layout(tile, other))


class LoweredError(Exception):
    """Stops a compile once it has left MLIR."""


def stop(*_):
    raise LoweredError


def evaluated(text):
    return eval(text, {"gl": gl, "blackwell": blackwell, "cdna5": cdna5})


def new_context():
    context = ir.context()
    ir.load_dialects(context)
    return context


def spelt(case):
    context, layout = new_context(), evaluated(case["layout"])
    builder = gluon_ir.GluonOpBuilder(context)
    shape = case["shape"]
    if isinstance(layout, gl._layouts.DistributedLayout):
        type_ = gl.distributed_type(gl.float16, shape, layout)
    elif isinstance(layout, gl._layouts.SharedLayout):
        type_ = gl.shared_memory_descriptor_type(gl.float16, shape, layout, shape)
    else:
        type_ = blackwell.tensor_memory_descriptor_type(gl.int8, shape, layout, shape)
    return {"repr": repr(layout), "type": str(type_.to_ir(builder))}


def compiled(case):
    target = GPUTarget(*case["target"])
    backend, context, stages = make_backend(target), new_context(), {}
    backend.load_dialects(context)
    options = backend.parse_options({"num_warps": case["warps"]})
    constants = {name: evaluated(case[name]) for name in ("shape", "held", "other")}
    signature = {"base": "*" + case["element"], **dict.fromkeys(constants, "constexpr")}
    kernel = stage if isinstance(constants["other"], gl._layouts.SharedLayout) else convert
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        module = GluonASTSource(kernel, signature, constants).make_ir(
            target,
            options,
            backend.get_codegen_implementation(options),
            backend.get_module_map(),
            context,
        )
    backend.add_stages(stages, options, Language.GLUON)
    with tempfile.TemporaryFile() as log, contextlib.suppress(LoweredError):
        errors = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            stages["llir"](stages["ttgir"](module, {}), {})
        finally:
            os.dup2(errors, 2)
            os.close(errors)
            log.seek(0)
            text = log.read().decode()
    return {"conflicts": printed.getvalue().strip(), "log": text}


llvm.to_module = stop
for each in json.load(sys.stdin):
    print(json.dumps(spelt(each) if "layout" in each else compiled(each)), flush=True)
