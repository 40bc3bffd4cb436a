"""Run by Triton's interpreter: says how far each module of a JSON list on standard input gets.

The answers are "rejected" (by the parser or the verifier), "fails" (in the lowering of descriptors,
or to the LLVM dialect) and "lowers". With the argument "verify", a module that is not rejected is
"accepted". With "generic" the answer is the module in that form, and with "assign" the output of
optimize-descriptor-encoding. With "code", the lowered module takes the place of "lowers".
Each module has a process of its own, since Triton aborts on some.
"""

import json
import os
import resource
import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from triton._C.libtriton import amd, ir, nvidia, passes

SECONDS = 60


def add_nvidia(manager):
    nvidia.passes.ttnvgpuir.add_tma_lowering(manager)
    passes.ttgpuir.add_allocate_warp_groups(manager, False)
    passes.convert.add_scf_to_cf(manager)
    nvidia.passes.ttgpuir.add_allocate_shared_memory_nv(manager, 100, 88)
    passes.ttgpuir.add_allocate_global_scratch_memory(manager)
    nvidia.passes.ttgpuir.add_to_llvmir(manager, 100, 88)


def add_amd(manager):
    amd.passes.ttgpuir.add_convert_to_tensor_ops(manager)
    amd.passes.ttgpuir.add_update_async_wait_count(manager, "gfx1250")
    passes.convert.add_scf_to_cf(manager)
    amd.passes.ttgpuir.add_allocate_shared_memory(manager, "gfx1250")
    amd.passes.ttgpuir.add_to_llvmir(manager, "gfx1250", True)


def stages(path, context):
    module = ir.parse_mlir_module(str(path), context)
    if not module.verify():
        return
    if "verify" in sys.argv:
        yield "accepted"
        return
    if "generic" in sys.argv:
        # MLIR prints the generic form of a module that does not verify.
        module.set_attr("illegal", ir.builder(context).get_int32_attr(1))
        yield module.str_nodebug().replace("illegal = 1 : i32, ", "")
        return
    yield "fails"
    manager, is_amd = ir.pass_manager(context), "hip:" in path.read_text()
    if "assign" in sys.argv:
        backend = amd.passes.ttgpuir if is_amd else nvidia.passes.ttnvgpuir
        backend.add_optimize_descriptor_encoding(manager)
        with suppress(RuntimeError):  # the output need not verify
            manager.run(module, "oracle")
        yield module.str_nodebug()
        return
    (add_amd if is_amd else add_nvidia)(manager)
    manager.run(module, "oracle")
    # A pattern may report an error and leave its op, which stops the compile only later.
    if "amdg.async_tdm" not in (code := module.str_nodebug()):
        yield code if "code" in sys.argv else "lowers"


def answer(path, context):
    reading, writing = os.pipe()
    child = os.fork()
    if not child:
        try:
            signal.alarm(SECONDS)
            for stage in stages(path, context):
                os.write(writing, json.dumps(stage).encode() + b"\n")
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading) as lines:
        reached = ['"rejected"', *lines][-1].strip()
    os.waitpid(child, 0)
    return reached


def main():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    context = ir.context()
    for dialects in (ir, nvidia, amd):
        dialects.load_dialects(context)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "module.mlir")
        for text in json.load(sys.stdin):
            path.write_text(text)
            print(answer(path, context), flush=True)


main()
