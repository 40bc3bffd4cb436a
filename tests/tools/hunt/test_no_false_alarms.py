"""Right compiles of Triton 3.9.0, like those that a hunt met, are not refuted."""

import pytest
from hunted_kernels import hunted_kernel

from verifier import api
from verifier.tools.hunt.compiling import Triton, close_servers
from verifier.tools.hunt.kernels import Parameter, Statement
from verifier.tools.hunt.trials import Kind, try_kernel

RANK_NOT_PRINTED = """\
r, k = tl.arange(0, 16), tl.arange(0, 32)
a = tl.load(x_bf16 + r[None, :, None] * 32 + k[None, None, :])
b = tl.load(x_bf16 + 1024 + k[None, :, None] * 16 + r[None, None, :])
tl.store(out_fp32 + r[None, :, None] * 16 + r[None, None, :], tl.dot(a, b))"""
MEMORY_REUSED_UNDER_A_FENCE = """\
tiles = tl.make_tensor_descriptor(x_fp16, [64, 64], [64, 1], [16, 16])
rows = tl.make_tensor_descriptor(x_fp16, [64, 64], [64, 1], [1, 16])
out = tl.make_tensor_descriptor(out_fp32, [64, 64], [64, 1], [16, 16])
for i in range(n):
    both = rows.gather(tl.arange(0, 16) ^ i, 0) * tiles.load([i, 0])
    out.atomic_add([0, 0], (both - tl.min(both, 0, keep_dims=True)).to(tl.float32))"""

ACCUMULATOR_READ_PAST_A_BARRIER = """\
tile = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
total = tl.load(out_fp32 + tile)
for i in range(n):
    bias = tl.load(out_fp32 + 4096 + tile)
    tl.debug_barrier()
    total = tl.dot(tl.load(x_fp16 + tile), tl.load(x_fp16 + 4096 + tile), total + bias)
tl.store(out_fp32 + tile, total)"""


@pytest.mark.parametrize(
    ("settings", "body", "options"),
    [
        ("wmma-tile-split", RANK_NOT_PRINTED, (("num_warps", 1),)),
        ("mma-in-specialised-if", MEMORY_REUSED_UNDER_A_FENCE, ()),
        ("mma-in-specialised-if", ACCUMULATOR_READ_PAST_A_BARRIER, ()),
    ],
    ids=["rank", "reuse", "accumulator"],
)
def test_a_right_compile_is_not_refuted(triton_python, settings, body, options):
    """The kernel has the target and the parameters of the hunted kernel `settings`."""
    kernel = hunted_kernel(settings)._replace(body=(Statement(body),), options=options)
    try:
        trial = try_kernel(Triton(triton_python, 15), kernel, api.Options())
    finally:
        close_servers()
    assert trial.outcome in ("proved", "partial", "unknown")
    assert all(cause.kind is Kind.LEAD for cause in trial.causes)


STORES_IN_BOTH_BRANCHES = """\
r = tl.program_id(0) * 256 + tl.arange(0, 256)
if n > 0:
    tl.store(x_i32 + r, r)
else:
    tl.store(out_i32 + r, r)"""
POINTERS_MOVED_IN_A_BRANCH = """\
r = tl.arange(0, 256)
pointers, total = x_i32 + (r + n), tl.zeros((256,), tl.int32)
for i in range(n):
    total += tl.load(pointers)
    if i * 9 == n:
        pointers += 64
tl.store(out_i32 + r, total)"""
LOOP_THAT_USUAL_INPUTS_SKIP = """\
r, total = tl.arange(0, 256), tl.zeros((256,), tl.int32)
for i in range(m, n):
    total += tl.load(x_i32 + (4096 + tl.maximum(r * n, r + tl.program_id(0)) % 4096 + i * 4096))
tl.store(out_i32 + r, total)"""

MASK_THAT_IS_NEVER_TRUE = """\
r = tl.arange(0, 256)
tl.store(out_i32 + r, r + n, mask=r // 16 > 64)"""


@pytest.mark.parametrize(
    "body",
    [
        STORES_IN_BOTH_BRANCHES,
        POINTERS_MOVED_IN_A_BRANCH,
        LOOP_THAT_USUAL_INPUTS_SKIP,
        MASK_THAT_IS_NEVER_TRUE,
    ],
    ids=["branches", "moved", "skipped", "mask"],
)
def test_a_right_compile_for_amd_is_proved(triton_python, body):
    kernel = hunted_kernel("carried-pointers-chosen")
    declared = (*kernel.declared, Parameter("m", "i32"))
    kernel = kernel._replace(body=(Statement(body),), declared=declared)
    try:
        trial = try_kernel(Triton(triton_python, 15), kernel, api.Options())
    finally:
        close_servers()
    assert (trial.outcome, trial.causes) == ("proved", [])


@pytest.mark.parametrize(("callee", "verdict"), [("a.f<1>", "proved"), ("a.f<2>", "refuted")])
def test_the_dump_of_a_failed_pass_may_call_a_name_in_quotes(verify_text, callee, verdict):
    text = f"""
    "builtin.module"() ({{
      "tt.func"() <{{function_type = () -> (), sym_name = "k"}}> ({{
        "tt.call"() <{{callee = @"{callee}"}}> : () -> ()
        "tt.return"() : () -> ()
      }}) : () -> ()
      "tt.func"() <{{function_type = () -> (), sym_name = "a.f<1>", sym_visibility = "private"}}> ({{
        "tt.return"() : () -> ()
      }}) : () -> ()
    }}) : () -> ()"""
    assert verify_text(text)["verdict"] == verdict
