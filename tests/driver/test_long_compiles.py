"""A compile that is too long to hold is checked in parts, and no fault is lost between them."""

import gzip

import pytest
from project import ROOT
from tiny_logs import blamed, under

from verifier.grammar.logs import compiles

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
    def run(text):
        with monkeypatch.context() as patch:
            patch.setattr(compiles, "_HELD_CHARACTERS", 0)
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
