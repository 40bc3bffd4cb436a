"""Gluon kernels, whose layouts and barriers are written out in the source."""

from catalogue import launch
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import ampere, blackwell, hopper


@gluon.jit
def _offsets(rows: gl.constexpr, columns: gl.constexpr, pitch, layout: gl.constexpr):
    down = gl.arange(0, rows, layout=gl.SliceLayout(1, layout))
    return down[:, None] * pitch + gl.arange(0, columns, layout=gl.SliceLayout(0, layout))[None, :]


@launch("*fp32 *fp32 i32", targets="cuda|gfx1")
@gluon.jit
def gluon_auto_softmax(x, out, pitch):
    at = gl.arange(0, 16)[:, None] * pitch + gl.arange(0, 128)[None, :]
    tile = gl.load(x + at)
    weights = gl.exp(tile - gl.max(tile, 1)[:, None])
    weights = gl.set_auto_layout(weights, gl.BlockedLayout([1, 4], [2, 16], [4, 1], [1, 0]))
    gl.store(out + at, weights / gl.sum(weights, 1)[:, None])


@launch("*fp16 *fp16 *fp32 ~i32 i32", targets="cuda:(80|120)", releases=r"3\.9\.")
@gluon.jit
def gluon_async_matmul(a, b, c, steps, pitch):
    blocked: gl.constexpr = gl.BlockedLayout([1, 8], [4, 8], [4, 1], [1, 0])
    mma: gl.constexpr = gl.NVMMADistributedLayout([2, 0], [2, 2], [16, 8])
    stages = gl.allocate_shared_memory(
        gl.float16, [2, 64, 64], gl.SwizzledSharedLayout(8, 1, 8, [1, 0])
    )
    at, total = _offsets(64, 64, pitch, blocked), gl.zeros([64, 64], gl.float32, mma)
    for step in range(steps):
        ampere.async_copy.async_load(stages.index(0), a + at + step * 64)
        ampere.async_copy.async_load(stages.index(1), b + at + step * 64)
        ampere.async_copy.commit_group()
        ampere.async_copy.wait_group(0)
        x = stages.index(0).load(gl.DotOperandLayout(0, mma, 2))
        y = stages.index(1).permute([1, 0]).load(gl.DotOperandLayout(1, mma, 2))
        total = ampere.mma_v2(x, y, total)
    gl.store(c + at, gl.convert_layout(total, blocked))


@gluon.jit
def _produce(x, stage, full, empty, steps):
    for step in range(steps):
        hopper.mbarrier.wait(empty, (step & 1) ^ 1)
        layout: gl.constexpr = gl.BlockedLayout([1, 8], [4, 8], [1, 1], [1, 0])
        stage.store(gl.load(x + step * 4096 + _offsets(64, 64, 64, layout)))
        hopper.fence_async_shared()
        hopper.mbarrier.arrive(full)


@gluon.jit
def _consume(out, stage, full, empty, steps):
    mma: gl.constexpr = gl.NVMMADistributedLayout([3, 0], [4, 1], [16, 64, 16])
    total = gl.zeros([64, 64], gl.float32, mma)
    for step in range(steps):
        hopper.mbarrier.wait(full, step & 1)
        total = hopper.warpgroup_mma(stage, stage.permute([1, 0]), total, is_async=True)
        total = hopper.warpgroup_mma_wait(0, deps=(total,))
        hopper.mbarrier.arrive(empty)
    gl.store(out + _offsets(64, 64, 64, mma), total)


@gluon.jit
def _barrier():
    barrier = gl.allocate_shared_memory(gl.int64, [1], hopper.mbarrier.MBarrierLayout())
    hopper.mbarrier.init(barrier, count=1)
    return barrier


@launch("*fp16 *fp32 ~i32", targets="cuda:90")
@gluon.jit
def gluon_specialised_gram(x, out, steps):
    stage = gl.allocate_shared_memory(gl.float16, [64, 64], gl.NVMMASharedLayout(128, 16, rank=2))
    full, empty = _barrier(), _barrier()
    gl.warp_specialize(
        [(_consume, (out, stage, full, empty, steps)), (_produce, (x, stage, full, empty, steps))],
        [1],
        [40],
    )


@launch("*fp16 *fp32 i32", targets="cuda:100", releases=r"3\.[7-9]\.")
@gluon.jit
def gluon_tensor_memory(x, out, pitch):
    blocked: gl.constexpr = gl.BlockedLayout([1, 8], [4, 8], [4, 1], [1, 0])
    tile = gl.load(x + _offsets(128, 64, pitch, blocked))
    stage = gl.allocate_shared_memory(
        gl.float16, [128, 64], gl.NVMMASharedLayout(128, 16, rank=2), tile
    )
    total = blackwell.allocate_tensor_memory(
        gl.float32, [128, 128], blackwell.TensorMemoryLayout((128, 128), col_stride=1)
    )
    done = _barrier()
    hopper.fence_async_shared()
    blackwell.tcgen05_mma(stage, stage.permute([1, 0]), total, use_acc=False, mbarriers=[done])
    hopper.mbarrier.wait(done, 0)
    by_row: gl.constexpr = gl.BlockedLayout([1, 64], [32, 1], [4, 1], [0, 1])
    for half in gl.static_range(2):
        part = total.slice(half * 64, 64).load(by_row)
        gl.store(out + half * 64 + _offsets(128, 64, pitch, by_row), part)


@launch("*bf16 *bf16 *fp32 i32", targets="gfx9(42|50)")
@gluon.jit
def gluon_mfma(a, b, c, pitch):
    blocked: gl.constexpr = gl.BlockedLayout([1, 8], [8, 8], [4, 1], [1, 0])
    mfma: gl.constexpr = gl.amd.AMDMFMALayout(3, [32, 32, 8], True, [2, 2])
    padded: gl.constexpr = gl.PaddedSharedLayout.with_identity_for([[64, 8]], [64, 64], [1, 0])
    at = _offsets(64, 64, pitch, blocked)
    stage = gl.allocate_shared_memory(
        gl.bfloat16, [64, 64], padded, gl.amd.cdna3.buffer_load(a, at)
    )
    y = gl.convert_layout(gl.amd.cdna3.buffer_load(b, at), gl.DotOperandLayout(1, mfma, 4))
    x = stage.load(gl.DotOperandLayout(0, mfma, 4))
    total = gl.amd.cdna3.mfma(x, y, gl.zeros([64, 64], gl.float32, mfma))
    gl.amd.cdna3.buffer_store(total, c, _offsets(64, 64, pitch, mfma))
