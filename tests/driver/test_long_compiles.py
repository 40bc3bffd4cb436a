"""A compile that is too long to hold is checked in parts, and no fault is lost between them."""

import gzip

import pytest
from project import ROOT
from tiny_logs import blamed, dump, runs, under

from verifier.grammar.logs import compiles
from verifier.grammar.logs.marks import OVERRIDE

LOGS = sorted((ROOT / "corpus").glob("logs/*.log.gz"))[::4]
BUFFERED = """#shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [0]}>
#flat = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [1], order = [0]}>
module attributes {"ttg.num-warps" = 1 : i32, ttg.shared = 128 : i32} {
  tt.func public @f() {
    %x = arith.constant dense<1> : tensor<32xi32, #flat>
    %b = ttg.local_alloc %x PLACEMENT: (tensor<32xi32, #flat>) -> !ttg.memdesc<32xi32, #shared, #ttg.shared_memory, mutable>
    tt.return
  }
}
"""


@pytest.fixture
def in_parts(verify_text, monkeypatch):
    def run(text, held=0):
        with monkeypatch.context() as patch:
            patch.setattr(compiles, "_HELD_CHARACTERS", held)
            return verify_text(text)

    return run


@pytest.mark.parametrize("log", LOGS, ids=lambda log: log.stem)
def test_the_parts_blame_what_the_whole_does(verify_text, in_parts, log):
    text = gzip.decompress(log.read_bytes()).decode()
    assert blamed(in_parts(text))[:1] == blamed(verify_text(text))[:1]


def test_a_part_knows_that_buffers_were_placed(verify_text, in_parts):
    def dump(name, placement):
        return under("After", name, BUFFERED.replace("PLACEMENT", placement))

    placed = "{allocation.offset = 0 : i32} "
    text = dump("canonicalize", "") + dump("allocate-shared-memory", placed)
    text += dump("cse", placed) * 2 + dump("sccp", "")
    assert blamed(in_parts(text)) == blamed(verify_text(text)) == [("refuted", "sccp")]


@pytest.mark.parametrize("name", ["never_written-3.4.0", "ring_read-3.9.0"])
def test_a_nested_clean_up_and_a_lowering_keep_their_outcomes(verify_text, in_parts, name):
    text = gzip.decompress((ROOT / f"corpus/logs/{name}.log.gz").read_bytes()).decode()
    whole, parts = verify_text(text), in_parts(text)
    assert (runs(parts), blamed(parts)) == (runs(whole), blamed(whole))


def test_a_part_knows_that_an_override_undid_the_placement(verify_text, in_parts):
    placed = BUFFERED.replace("PLACEMENT", "{allocation.offset = 0 : i32} ")
    empty = "".join(line for line in placed.splitlines(True) if "local_alloc" not in line)
    start = under("After", "cse", placed) + under("After", "allocate-shared-memory", placed)
    end = under("After", "cse", empty) * 2 + under(
        "After", "sccp", BUFFERED.replace("PLACEMENT", "")
    )
    for middle, refuted in ((OVERRIDE, []), ("cse", [("refuted", "sccp")])):
        text = start + under("After", middle, empty) + end
        assert blamed(in_parts(text)) == blamed(verify_text(text)) == refuted


@pytest.mark.parametrize(("last", "verdict"), [(3, "partial"), (4, "refuted")])
def test_a_split_file_is_not_cut_where_it_can_be_held(verify_text, in_parts, last, verdict):
    constants = zip(["cse", "sccp", "licm"] * 3, [1, 1, 1, 2, 2, 2, 3, 3, last], strict=True)
    text = "".join(dump("After", name, constant) for name, constant in constants)
    whole = verify_text(text)
    assert whole["verdict"] == verdict
    assert in_parts(text, held=len(text) // 4) == whole
