"""Runs single PTX instructions on one warp of a GPU, through CuPy, and prints what they do as JSON.

Each record has the instruction as a lowered module spells it, each operand's value in each lane, the
results, and shared memory before and after. An address counts from the start of shared memory.
"""

import json
import random
import subprocess
import sys
from itertools import product

import cupy

ALL, BYTES = 2**32 - 1, 512
KERNEL = """
extern "C" __global__ void probe(unsigned *in, unsigned *out, unsigned char *memory) {
  __shared__ __align__(128) unsigned char shared[BYTES];
  unsigned lane = threadIdx.x, x[6], y[4] = {};
  for (int n = lane; n < BYTES; n += 32) shared[n] = memory[n];
  for (int n = 0; n < 6; n++) x[n] = in[32 * n + lane];
  if (HAS_ADDRESS) x[0] += (unsigned)__cvta_generic_to_shared(shared);
  __syncthreads();
  asm volatile("{ .reg .pred p; .reg .b16 h<4>; PTX }"
    : "+r"(y[0]), "+r"(y[1]), "+r"(y[2]), "+r"(y[3])
    : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(x[4]), "r"(x[5]) : "memory");
  __syncthreads();
  for (int n = 0; n < 4; n++) out[32 * n + lane] = y[n];
  for (int n = lane; n < BYTES; n += 32) memory[n] = shared[n];
}
"""
ASSEMBLY = "llvm.inline_asm has_side_effects asm_dialect = att operand_attrs = []"
rng = random.Random(0)


def words(bits=32):
    return [rng.getrandbits(bits) for _ in range(32)]


def addresses(size):
    return rng.sample(range(0, BYTES, size), 32)


def listed(pattern, count, first=0):
    return ", ".join(pattern.format(n) for n in range(first, first + count))


def struct(count):
    return "i32" if count == 1 else f"!llvm.struct<({listed('i32', count)})>"


def within_a_warp():
    """The PTX, the spelling, the operands and the number of results. `%4` is the first operand."""
    for mode, offset in product(("up", "down", "bfly", "idx"), (1, 6, 16, 37, None)):
        for limits in (0, 31, 15, 0x1800, 0x181F):
            operands = [ALL, words(), words(7) if offset is None else offset, limits]
            spelling = f"nvvm.shfl.sync {mode} %, %, %, % : i32 -> i32"
            yield f"shfl.sync.{mode}.b32 %0, %5, %6, %7, %4;", spelling, operands, 1
    kinds = {"add": "add.s32", "min": "min.s32", "max": "max.s32", "umin": "min.u32"}
    kinds |= {"umax": "max.u32", "and": "and.b32", "or": "or.b32", "xor": "xor.b32"}
    for (kind, ptx), group in product(kinds.items(), (32, 4)):
        members = [2**group - 1 << lane // group * group for lane in range(32)]
        spelling = f"nvvm.redux.sync {kind} %, % : i32 -> i32"
        yield f"redux.sync.{ptx} %0, %4, %5;", spelling, [words(), members], 1
    ballot = "setp.ne.u32 p, %5, 0; vote.sync.ballot.b32 %0, p, %4;"
    yield ballot, "nvvm.vote.sync ballot %, % -> i32", [ALL, words(1)], 1
    permute = 'llvm.call_intrinsic "llvm.nvvm.prmt"(%, %, %) : (i32, i32, i32) -> i32'
    for selector in (0x5410, 0x7632, 0x0123, 0x6240, [word & 0xFFFF7777 for word in words()]):
        yield "prmt.b32 %0, %4, %5, %6;", permute, [words(), words(), selector], 1


def matrices(misalignment=0):
    for count, layout in product((1, 2, 4), ("row", "col")):
        shape = f"sync.aligned.m8n8.x{count}{'.trans' * (layout == 'col')}.shared.b16"
        known = f"eltType = #nvvm.ld_st_matrix_elt_type<b16>, layout = #nvvm.mma_layout<{layout}>"
        tile = "shape = #nvvm.ld_st_matrix_shape<m = 8, n = 8>"
        rows = [
            (address + misalignment) % (BYTES - 16 * bool(misalignment))
            for address in addresses(16)
        ]
        attributes = f"{{{known}, num = {count} : i32, {tile}}}"
        spelling = f"nvvm.ldmatrix % {attributes} : (!llvm.ptr<3>) -> {struct(count)}"
        yield f"ldmatrix.{shape} {{{listed('%{}', count)}}}, [%4];", spelling, [rows], count
        types = f"!llvm.ptr<3>, {listed('i32', count)}"
        spelling = f"nvvm.stmatrix %, {listed('%', count)} {{{known}, {tile}}} : {types}"
        data = [words() for _ in range(count)]
        yield f"stmatrix.{shape} [%4], {{{listed('%{}', count, 5)}}};", spelling, [rows, *data], 0


def vectors(misalignment=0):
    for count, bits in ((4, 32), (2, 32), (1, 32), (2, 16), (4, 16), (1, 16), (1, 8), (4, 8)):
        shape, size = f"{f'.v{count}' * (count > 1)}.b{bits}", count * bits // 8
        places = [
            (address + misalignment) % (BYTES - 16 * bool(misalignment))
            for address in addresses(size)
        ]
        data, register = [words() for _ in range(count)], "%{}" if bits == 32 else "h{}"
        narrow = "".join(f"cvt.u16.u32 h{n}, %{5 + n}; " for n in range(count) if bits < 32)
        sources = listed(register, count, 5 * (bits == 32))
        ptx = (
            f"setp.ne.u32 p, %{5 + count}, 0; {narrow}@p st.shared::cta{shape} [%4], {{{sources}}};"
        )
        code = f"@${count + 1} st.shared::cta{shape} [ $0 + 0 ], {{ {listed('${}', count, 1)} }};"
        types = f"(!llvm.ptr<3>, {listed('i32', count)}, i1) -> !llvm.void"
        spelling = f'{ASSEMBLY} "{code}", "r,{"r," * count}b" {listed("%", count + 2)} : {types}'
        yield ptx, spelling, [places, *data, words(1)], 0
        if bits == 32:
            outputs = listed("${}", count)
            starts = "".join(f"mov.u32 ${n}, 0x0;\\0A\\09" for n in range(count))
            code = f"{starts}@${count + 1} ld.shared{shape} {{ {outputs} }}, [ ${count} + 0 ];"
            types = f"(!llvm.ptr<3>, i1) -> {struct(count)}"
            spelling = f'{ASSEMBLY} "{code}", "{"=r," * count}r,b" %, % : {types}'
            ptx = f"setp.ne.u32 p, %5, 0; @p ld.shared{shape} {{{listed('%{}', count)}}}, [%4];"
            yield ptx, spelling, [places, words(1)], count


def run(ptx, spelling, operands, results):
    has_address = "shared" in ptx
    source = KERNEL.replace("BYTES", str(BYTES)).replace("HAS_ADDRESS", str(int(has_address)))
    rows = [[value] * 32 if isinstance(value, int) else value for value in operands]
    inputs = cupy.array(rows + [[0] * 32] * (6 - len(rows)), cupy.uint32)
    before = rng.randbytes(BYTES)
    outputs, memory = cupy.zeros((4, 32), cupy.uint32), cupy.array(list(before), cupy.uint8)
    record = {"ptx": ptx, "spelling": spelling, "operands": operands}
    record |= {"before": before.hex()} if has_address else {}
    kernel = cupy.RawKernel(source.replace("PTX", ptx), "probe")
    kernel.compile()
    try:
        kernel((1,), (32,), (inputs, outputs, memory))
        cupy.cuda.Device().synchronize()
    except cupy.cuda.runtime.CUDARuntimeError as error:
        return record | {"error": str(error)}
    record |= {"after": bytes(memory.tolist()).hex()} if has_address else {}
    return record | {"results": outputs[:results].tolist()}


def main():
    misaligned = [*list(matrices(8))[:2], *list(vectors(8))[:2]]
    if sys.argv[1:]:
        return run(*misaligned[int(sys.argv[1])])
    records = [run(*probe) for probe in (*within_a_warp(), *matrices(), *vectors())]
    # After a fault a process cannot use the GPU again.
    for n in range(len(misaligned)):
        records.append(json.loads(subprocess.check_output([sys.executable, __file__, str(n)])))
    return records


print(json.dumps(main()))
