"""The ranks and the counts that `layoutcheck explain` gives."""

import gzip
import json
import random
import re
import subprocess
from collections import defaultdict

import numpy as np
import pytest
from conversions import module
from project import ROOT

from verifier.targets.target import Banks
from verifier.tools.explain.banks import Transfer, served


@pytest.fixture
def explained(layoutcheck):
    def run(text, code=0):
        result = layoutcheck("explain", "-f", "json", "-", stdin=text)
        assert result.exit_code == code, result.stdout
        return json.loads(result.stdout)["modules"][0]

    return run


@pytest.fixture(scope="module")
def log(corpus):
    return gzip.decompress((corpus / "logs" / "transpose.log.gz").read_bytes()).decode()


def side(instructions, width, ways, rounds, fewest):
    counts = {"instructions": instructions, "width": width, "is_matrix": False, "ways": ways}
    return counts | {"rounds": rounds, "fewest_rounds": fewest}


def test_counts_come_from_the_lowered_code(explained, log):
    found = explained(log)
    shuffled, staged = (conversion["traffic"] for conversion in found["conversions"])
    assert shuffled["shuffles"] == log.count("nvvm.shfl.sync") == 8
    assert (staged["shared_bytes"], staged["barriers"], staged["shuffles"]) == (4096, 1, 0)
    assert staged["stores"] == staged["loads"] == side(4, 8, 1, 32, 32)
    # Two rows of 64 bytes lie in the same 16 banks; a column of 32 rows lies in one.
    store, load = (access["traffic"] for access in found["accesses"])
    assert (store["basis"], store["stores"]) == ("lowered-code", side(4, 8, 2, 64, 32))
    assert (load["basis"], load["loads"]) == ("lowered-code", side(8, 4, 32, 1024, 32))
    assert [access["rank"] for access in found["accesses"]] == [2, 1]


def test_without_lowered_code_numbers_are_marked_as_estimates(layoutcheck, explained, log):
    cut = log[: log.rindex("// -----//")]
    found = explained(cut)
    estimate = {"basis": "estimate", "stores": None, "loads": None}
    assert [conversion["traffic"] for conversion in found["conversions"]] == [
        conversion["traffic"] | estimate for conversion in explained(log)["conversions"]
    ]
    assert found["shared_bytes"] == explained(log)["shared_bytes"] > 0
    assert [access["traffic"] for access in found["accesses"]] == [
        access["traffic"] | {"basis": "estimate"} for access in explained(log)["accesses"]
    ]
    words = " ".join(layoutcheck("explain", "-", stdin=cut).stdout.split())
    assert "the input has no lowered code" in words
    assert "estimate: 4,096 bytes of shared memory, 1 barrier, 0 shuffles" in words
    assert "~32-way" in words


def test_wrong_or_cut_lowered_code_gives_estimates_and_loses_nothing_else(explained, log):
    wrong = explained(log.replace("nvvm.shfl.sync idx", "nvvm.shfl.sync bfly"))
    bases = [conversion["traffic"]["basis"] for conversion in wrong["conversions"]]
    assert bases == ["estimate", "lowered-code"]
    cut = explained(log[: log.rindex("nvvm.shfl.sync")])
    assert (cut["lowered_line"], len(cut["conversions"])) == (None, 2)


def test_an_unreadable_line_is_reported_once_for_all_snapshots(layoutcheck, log):
    result = layoutcheck("explain", "-", stdin=log.replace("convert_layout %", "convert_layout %%"))
    assert (result.exit_code, result.stderr.count("error[")) == (2, 1)


def test_loops_count_once_they_are_plain_branches_too(explained, log):
    flat = log[log.rindex("// -----//", 0, log.rindex("// -----//")) :]
    assert "scf.for" not in flat
    for text in (log, flat):
        found = explained(text)["conversions"]
        assert [(each["loop_depth"], each["rank"]) for each in found] == [(1, 1), (0, 2)]


def linear(size, register, lane, warp):
    inputs = {"register": register, "lane": lane, "warp": warp, "block": []}
    bases = ", ".join(f"{name} = {[[b] for b in each]}" for name, each in inputs.items())
    return f"tensor<{size}xf32, #ttg.linear<{{{bases}}}>>"


def test_conversions_are_ranked_by_depth_class_and_size_and_free_ones_folded(layoutcheck):
    lanes = [1, 2, 4, 8, 16]

    def converted(name, register, lane, warp, size=256):
        source, result = linear(size, [32, 64], lanes, [128]), linear(size, register, lane, warp)
        return f"%{name}_ = ub.poison : {source}\n%{name} = ttg.convert_layout %{name}_ : {source} -> {result}\n"

    def loop(index, body):
        return f"scf.for {index} = %n to %n step %n : i32 {{\n{body}}}\n"

    inner = converted("free", [32, 64], lanes, [128]) + converted("moves", [64, 32], lanes, [128])
    body = converted("shuffles", [1, 64], [32, *lanes[1:]], [128])
    body += converted("small", [32, 128], lanes, [64])
    body += converted("large", [32, 128], lanes, [64], size=1024)
    body += loop("%i", converted("looped", [1, 64], [32, *lanes[1:]], [128]) + loop("%j", inner))
    text, in_full = (
        layoutcheck("explain", *flag, "-", stdin=module(body, warps=2)).stdout
        for flag in ([], ["--all"])
    )
    order = ["looped", "large", "small", "shuffles", "moves"]
    assert re.findall(r"%(\w+) converts", text) == order
    assert "1 free conversion, which --all shows" in text
    assert re.findall(r"%(\w+) converts", in_full) == [*order, "free"]


def staged(name, attributes=""):
    """A conversion of 4,096 bytes through shared memory."""
    registers, lanes = [256, 512], [1, 2, 4, 8, 16]
    source, result = (
        linear(1024, [32, a, *registers], lanes, [b]) for a, b in ((64, 128), (128, 64))
    )
    return f"%{name}_ = ub.poison : {source}\n%{name} = ttg.convert_layout %{name}_ {attributes} : {source} -> {result}\n"


@pytest.mark.parametrize(
    ("attributes", "size", "barriers"), [("", 4096, 1), ("{allocation.size = 1024 : i32}", 1024, 7)]
)
def test_an_estimate_takes_the_tensor_in_turns_of_its_scratch(
    explained, attributes, size, barriers
):
    traffic = explained(module(staged("y", attributes), warps=2))["conversions"][0]["traffic"]
    assert (traffic["shared_bytes"], traffic["barriers"]) == (size, barriers)


def test_past_the_tenth_a_conversion_takes_one_row(layoutcheck):
    text = module("".join(staged(f"y{n}") for n in range(12)), warps=2)
    brief, in_full = (layoutcheck("explain", *o, "-", stdin=text).stdout for o in ([], ["--all"]))
    assert (brief.count(" converts "), in_full.count(" converts ")) == (10, 12)
    assert re.findall(r"(\d+) +\d+ +shared memory +0 +~4096 +~1 +~0", brief) == ["11", "12"]


@pytest.mark.parametrize(
    ("chip", "lanes", "encoding", "store", "load"),
    [
        # Lane l has 16 bytes at 64 * l, in one of two quarters of 32 banks or four of 64.
        ("cuda:90", 32, "swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>", 4, 4),
        ("hip:gfx950", 64, "swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>", 4, 4),
        # The quarter is XORed with bits 1 and 2 of l. Lanes 0-3 and 20-23 differ in both,
        ("cuda:90", 32, "swizzled_shared<{vec = 4, perPhase = 2, maxPhase = 4, order = [1, 0]}>", 1, 1),
        ("hip:gfx942", 64, "swizzled_shared<{vec = 4, perPhase = 2, maxPhase = 4, order = [1, 0]}>", 1, 1),
        # but with 64 banks, lanes l and l + 8 meet.
        ("hip:gfx950", 64, "swizzled_shared<{vec = 4, perPhase = 2, maxPhase = 4, order = [1, 0]}>", 2, 2),
        # With bit 4, only AMD's groups of loading lanes are spread.
        ("hip:gfx942", 64, "swizzled_shared<{vec = 4, perPhase = 16, maxPhase = 2, order = [1, 0]}>", 4, 2),
        ("hip:gfx90a", 64, "swizzled_shared<{vec = 4, perPhase = 16, maxPhase = 2, order = [1, 0]}>", 4, 4),
        # Rows of 80 bytes put 8 lanes in 8 different quads of banks.
        ("cuda:90", 32, "padded_shared<[16:+4] {order = [1, 0], shape = [64, 16]}>", 1, 1),
    ],
)  # fmt: skip
def test_conflicts_worked_out_for_each_chip(explained, chip, lanes, encoding, store, load):
    held = f"tensor<64x16xf32, #ttg.blocked<{{sizePerThread = [1, 4], threadsPerWarp = [{lanes}, 1], warpsPerCTA = [1, 1], order = [1, 0]}}>>"
    buffer = f"!ttg.memdesc<64x16xf32, #ttg.{encoding}, #ttg.shared_memory>"
    body = f"""%x = ub.poison : {held}
    %b = ttg.local_alloc %x : ({held}) -> {buffer}
    %y = ttg.local_load %b : {buffer} -> {held}"""
    text = re.sub(r"cuda:90|hip:gfx942", chip, module(body, lanes))
    found = [each["traffic"][each["kind"] + "s"] for each in explained(text)["accesses"]]
    assert [(each["width"], each["ways"]) for each in found] == [(16, store), (16, load)]


@pytest.mark.parametrize("width", [1, 2, 4, 8, 16])
@pytest.mark.parametrize("banks", [32, 64])
def test_rounds_agree_with_a_count_bank_by_bank(width, banks):
    rng = random.Random(width * banks)
    threads = sorted(rng.sample(range(128), 100))
    starts = [rng.randrange(96) * rng.choice([1, 8]) * width for _ in threads]
    wanted = defaultdict(lambda: defaultdict(set))
    for thread, start in zip(threads, starts, strict=True):
        for byte in range(start, start + width):
            wanted[thread // (banks * 4 // max(width, 4))][byte // 4 % banks].add(byte // 4)
    rounds = [max(map(len, group.values())) for group in wanted.values()]
    found = served([Transfer(np.array(threads), np.array(starts), width)], True, Banks(banks), 64)
    assert found[3:] == (max(rounds), sum(rounds), len(rounds))


def test_the_guides_kernel_compiles_to_the_conflicts_that_it_shows(
    triton_python, explained, tmp_path
):
    """Runs the guide's own command, before and after the fix that the guide proposes."""
    guide = (ROOT / "docs" / "guide" / "slow-kernels.md").read_text("utf-8")
    command = re.search(r"```sh\n(.*)\n", guide)[1].replace("python", triton_python)
    kernel = (ROOT / "examples" / "transpose.py").read_text("utf-8")
    fix = re.search(r"`(vec=1, per_phase=1, max_phase=\d+)`", guide)[1]
    (tmp_path / "examples").mkdir()
    ways = []
    for text in (kernel, kernel.replace("vec=1, per_phase=1, max_phase=1", fix)):
        (tmp_path / "examples" / "transpose.py").write_text(text)
        line = f"TRITON_CACHE_DIR=cache {command}"
        subprocess.run(line, shell=True, cwd=tmp_path, check=True, timeout=600)
        load = explained((tmp_path / "transpose.log").read_text())["accesses"][1]["traffic"]
        ways.append((load["basis"], load["loads"]["ways"]))
    assert ways == [("lowered-code", 32), ("lowered-code", 1)]
