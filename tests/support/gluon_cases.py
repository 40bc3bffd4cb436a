"""Layouts as Gluon spells them, and what the real Gluon says of them."""

import json
import subprocess

from project import TESTS

from verifier.tools.hunt.generators.shapes import factors

BLOCKED = "gl.BlockedLayout([1, 4], [4, 8], [2, 2], [1, 0])"
MMA = "gl.NVMMADistributedLayout(version=[2, 0], warps_per_cta=[2, 2], instr_shape=[16, 8])"
SWIZZLED = "gl.SwizzledSharedLayout(4, 2, 8, order=[1, 0])"
# One of each class, with a shape that it fits.
LAYOUTS = [
    (BLOCKED, [64, 64]),
    (BLOCKED.replace("])", "], cga_layout=[[1, 0]])"), [64, 64]),
    (f"gl.SliceLayout(1, {BLOCKED})", [64]),
    ("gl.DistributedLinearLayout([[32]], [[1], [2], [4], [8], [16]], [[0]], [], [64])", [64]),
    (MMA, [64, 64]),
    (f"gl.DotOperandLayout(1, {MMA}, k_width=2)", [64, 64]),
    ("gl.amd.AMDMFMALayout(3, [32, 32, 8], True, [2, 1], tiles_per_warp=[2, 1])", [128, 64]),
    ("gl.amd.AMDWMMALayout(2, True, [[0, 1], [2, 0]], [[1, 0]])", [64, 64]),
    ("gl.amd.AMDWMMALayout(3, False, [[0, 1]], instr_shape=[16, 16, 32])", [64, 64]),
    (SWIZZLED, [64, 64]),
    ("gl.NVMMASharedLayout(64, 16, transposed=True)", [64, 64]),
    ("gl.PaddedSharedLayout([[2, 1], [4, 2]], [[0, 1], [1, 0], [0, 2]], [], [2, 4])", [2, 4]),
    ("gl.PaddedSharedLayout.with_identity_for([[32, 4]], [16, 32], [0, 1])", [16, 32]),
    ("gl.SharedLinearLayout([[0, 1], [1, 1], [0, 2]])", [2, 4]),
    (f"cdna5.PartitionedSharedLayout(2, 1, 0, {SWIZZLED})", [64, 64]),
    ("blackwell.TensorMemoryLayout((128, 64), col_stride=4)", [128, 128]),
    ("blackwell.TensorMemoryScalesLayout()", [128, 16]),
]


def ask_gluon(python, cases):
    script = TESTS / "oracles" / "triton_gluon.py"
    run = subprocess.run(
        [python, script], input=json.dumps(cases), capture_output=True, text=True, timeout=900
    )
    answers = [json.loads(line) for line in run.stdout.splitlines()]
    assert len(answers) == len(cases), run.stderr[-2000:]
    return answers


def random_staging(rng, target):
    """A tensor in a blocked layout, and a swizzled buffer for it."""
    element, bits = rng.choice([("i8", 8), ("fp16", 16), ("fp32", 32), ("fp32", 32), ("i64", 64)])
    order, warps = rng.sample([0, 1], 2), rng.choice([1, 2])
    sizes = [1, 1]
    sizes[order[0]] = 1 << rng.randint(0, (128 // bits).bit_length() - 1)
    lanes, split = factors(rng, target[2], 2), factors(rng, warps, 2)
    shape = [max(a * b * c, 8) for a, b, c in zip(sizes, lanes, split, strict=True)]
    swizzle = [1 << rng.randint(0, most) for most in (3, 2, 3)]
    return {
        "target": target,
        "warps": warps,
        "element": element,
        "shape": str(tuple(shape)),
        "held": f"gl.BlockedLayout({sizes}, {lanes}, {split}, {order})",
        "other": "gl.SwizzledSharedLayout({}, {}, {}, {})".format(
            *swizzle, order if rng.random() < 0.7 else order[::-1]
        ),
    }


def random_transpose(rng, target):
    """A conversion between a layout along the rows and one along the columns."""

    def blocked(order):
        sizes = factors(rng, rng.choice([4, 8, 16]), 2)
        return f"gl.BlockedLayout({sizes}, {factors(rng, target[2], 2)}, {factors(rng, 2, 2)}, {order})"

    layouts = {"held": blocked([1, 0]), "other": blocked([0, 1])}
    return {"target": target, "warps": 2, "element": "fp32", "shape": "(32, 64)", **layouts}
