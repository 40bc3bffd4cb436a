"""Layouts that Triton's verifier accepts, and that the lowering then reads as if they were others."""

import pytest


def module(aliases, head, body, target="cuda:90", lanes=32, callee=""):
    return f"""{aliases}
module attributes {{"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "{target}", "ttg.threads-per-warp" = {lanes} : i32}} {{
{callee}
tt.func public @kernel({head}) {{
{body}
tt.return
}}
}}
"""


def scale(registers, lanes, warps):
    return f"#ttg.linear<{{register = {registers}, lane = {lanes}, warp = {warps}, block = []}}>"


def factor(index, width):
    return f"#ttg.dot_op<{{opIdx = {index}, parent = #mma, kWidth = {width}}}>"


# As Triton 3.9 has them: the accumulator, kWidth, and the scales' registers and lanes on each side.
ROWS = [[1, 0], [2, 0], [4, 0], [8, 0]]
UNITS = {
    "hip:gfx950": (
        "#ttg.amd_mfma<{version = 4, warpsPerCTA = [2, 2], instrShape = [32, 32, 64], isTransposed = true}>",
        16, 32, [([[0, 2], [64, 0]], [*ROWS, [16, 0], [0, 1]])] * 2,
    ),
    "hip:gfx1250": (
        "#ttg.amd_wmma<{version = 3, isTranspose = true, ctaLayout = {warp = [[0, 1], [1, 0]]}, instrShape = [16, 16, 128]}>",
        16, 16, [([[0, 1], [0, 2], [64, 0]], [*ROWS, [32, 0]])] * 2,
    ),
    "cuda:120": (
        "#ttg.nvidia_mma<{versionMajor = 2, versionMinor = 0, warpsPerCTA = [2, 2], instrShape = [16, 8]}>",
        4, 16, [
            ([[0, 1], [0, 2], [32, 0], [64, 0]], [[8, 0], [0, 0], *ROWS[:3]]),
            ([[0, 1], [0, 2], [16, 0], [32, 0], [64, 0]], [[0, 0], [0, 0], *ROWS[:3]]),
        ],
    ),
}  # fmt: skip


def scaled_dot(target, fault=None):
    mma, width, height, (left, right) = UNITS[target]
    warps = [[0, 0], [height, 0]], [[8 if target == "cuda:120" else height, 0], [0, 0]]
    registers, lanes = left
    wrong = {
        "warps": {"s": scale(registers, lanes, warps[0][::-1])},
        "lanes": {"s": scale(registers, lanes[::-1], warps[0])},
        "registers": {"t": scale(right[0][::-1], right[1], warps[1])},
        "side": {"a": factor(1, width)},
        "width": {"a": factor(0, width * 2), "b": factor(1, width * 2)},
        "one width": {"a": factor(0, width // 2)},
        "narrow": {"a": factor(0, width // 2), "b": factor(1, width // 2)},
    }
    encodings = {"a": factor(0, width), "b": factor(1, width)}
    encodings |= {"s": scale(*left, warps[0]), "t": scale(*right, warps[1])} | wrong.get(fault, {})
    shapes = {"a": "128x128xf8E4M3FN", "b": "128x128xf8E4M3FN", "s": "128x4xi8", "t": "128x4xi8"}
    a, b, s, t = (f"tensor<{shape}, {encodings[name]}>" for name, shape in shapes.items())
    c = "tensor<128x128xf32, #mma>"
    dot = "%d = tt.dot_scaled %a scale %s, %b scale %t, %c lhs = e4m3 rhs = e4m3 {fastMath = false}"
    head = f"%a: {a}, %s: {s}, %b: {b}, %t: {t}, %c: {c}"
    body = f"{dot} : {a}, {s} * {b}, {t} -> {c}"
    return module(f"#mma = {mma}", head, body, target, 64 if target == "hip:gfx950" else 32)


def faults(report):
    return [(finding["rule"], finding["verdict"]) for finding in report["findings"]]


@pytest.mark.parametrize("target", UNITS)
def test_a_scaled_dot_in_tritons_layouts_is_proved(verify_text, target):
    report = verify_text(scaled_dot(target))
    assert (report["verdict"], report["proved"]["scaled-dot-layout"]) == ("proved", 1)


@pytest.mark.parametrize("target", ["hip:gfx950", "hip:gfx1250"])
def test_both_factors_may_reorder_the_elements_under_one_scale(verify_text, target):
    assert verify_text(scaled_dot(target, "narrow"))["verdict"] == "proved"


@pytest.mark.parametrize("fault", ["warps", "lanes", "registers", "side", "width", "one width"])
@pytest.mark.parametrize("target", UNITS)
def test_a_scaled_dot_in_another_layout_is_not(verify_text, target, fault):
    assert faults(verify_text(scaled_dot(target, fault))) == [("scaled-dot-layout", "unknown")]


@pytest.mark.parametrize(("width", "found"), [(2, []), (4, [("encoding-conflict", "refuted")])])
def test_a_factor_beside_a_buffer_fills_one_register_along_k(verify_text, width, found):
    """Triton 3.4 accepts both."""
    aliases = """#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 64, 16]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>"""
    a, c = f"tensor<64x64xf16, {factor(0, width)}>", "tensor<64x64xf32, #mma>"
    b = "!ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory>"
    body = f"%d = ttng.warp_group_dot %a, %b, %c : {a} * {b} -> {c}"
    assert faults(verify_text(module(aliases, f"%a: {a}, %b: {b}, %c: {c}", body))) == found


@pytest.mark.parametrize(("warps", "found"), [(4, []), (1, [("layout-thread-count", "refuted")])])
def test_a_callee_runs_on_the_warps_of_its_caller(verify_text, warps, found):
    aliases = "#b = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>"
    callee = """tt.func private @work() attributes {noinline = true} {
%r = tt.make_range {start = 0 : i32, end = 128 : i32} : tensor<128xi32, #b>
tt.return
}"""
    body = f"""ttg.warp_specialize()
default {{
ttg.warp_yield
}}
partition0() num_warps({warps}) {{
tt.call @work() : () -> ()
ttg.warp_return
}} : () -> ()"""
    assert faults(verify_text(module(aliases, "", body, callee=callee))) == found
