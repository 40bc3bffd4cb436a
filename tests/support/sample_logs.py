"""Logs of any length, in which each compile has a name and a verdict of its own."""

_MODULE = """\
// -----// IR Dump Before Pass ({name}) ('builtin.module' operation) //----- //
#a = #ttg.blocked<{{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [{warps}], order = [0]}}>
module attributes {{"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, "ttg.threads-per-warp" = 32 : i32}} {{
  tt.func public @kernel{number}(%p: tensor<128x!tt.ptr<i32>, #a>) {{
    %v0 = tt.make_range {{end = 128 : i32, start = 0 : i32}} : tensor<128xi32, #a>
{chain}    tt.store %p, %v{length} : tensor<128x!tt.ptr<i32>, #a>
    tt.return loc("kernel{number}.py":1:1)
  }}
}}

"""


def compile_log(number, length=3):
    """Every third compile is refuted: a pass leaves a layout for the wrong number of warps."""
    chain = "".join(
        f"    %v{n + 1} = arith.addi %v{n}, %v0 : tensor<128xi32, #a>\n" for n in range(length)
    )
    steps = (("inline", 4), ("cse", 4), ("triton-loop-unroll", 4 if number % 3 else 8))
    return "".join(
        _MODULE.format(name=name, warps=warps, number=number, chain=chain, length=length)
        for name, warps in steps
    )


def long_log(numbers, length=3):
    return "".join(compile_log(number, length) for number in numbers)
