"""Past a limit, the real command refuses at once, in little memory. Damage never crashes it."""

import gzip
import json
import random
import resource
import runpy
import subprocess
import sys

import pytest

from verifier.core import limits
from verifier.rules.structure.conflict_ops import unmet_demand

MEMORY_BYTES = 600 * 2**20
CPU_SECONDS = 20


def function(*lines):
    return "module {\ntt.func @f(%c: i1) {\n" + "\n".join(lines) + "\ntt.return\n}\n}\n"


def attribute(text):
    return function('"a.b"() {k = ' + text + "} : () -> ()")


def run_capped(*arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))

    command = [sys.executable, "-m", "verifier", "verify", "-f", "json", "-j", "1", *arguments]
    done = subprocess.run(command, capture_output=True, timeout=120, preexec_fn=cap)
    assert not done.stderr
    return json.loads(done.stdout)["findings"]


DOUBLING = "#a0 = [0]\n" + "".join(f"#a{n + 1} = [#a{n}, #a{n}]\n" for n in range(60))
CHAIN = "#a0 = [0]\n" + "".join(f"#a{n + 1} = [#a{n}]\n" for n in range(5000))
REFUSED = {
    "snapshot": (lambda: function(("a.b" + " " * 61 + "\n") * 2**20), "a snapshot is past"),
    "line": (lambda: "x" * 2 * limits.LINE_CHARACTERS, "a line is past"),
    "regions": (lambda: function("scf.if %c {\n" * 50_000, "}\n" * 50_000), "regions nest past"),
    "regions on one line": (lambda: function("scf.if %c { " * 50_000), "nest past"),
    "regions of one op": (
        lambda: function('"a.b"() ({', "}, {\n" * 5000, "}) : () -> ()"),
        "repeats a part",
    ),
    "brackets": (lambda: attribute("[" * 10**6 + "]" * 10**6), "nest past"),
    "few brackets": (lambda: attribute("[" * 101 + "]" * 101), "nest past"),
    "angles": (lambda: attribute("a<" * 10**6 + ">" * 10**6), "nest past"),
    "few angles": (lambda: attribute("a<" * 101 + ">" * 101), "nest past"),
    "locations": (lambda: function("a.b " + "loc(" * 10**6), "nest past"),
    "rank": (lambda: attribute("tensor<" + "1x" * 10**6 + "f32>"), "rank 1000000 is past"),
    "size": (lambda: attribute("tensor<4294967296x4294967296xf32>"), "a shape is past"),
    "digits": (lambda: attribute("9" * 10**6), "a number is longer"),
    "results": (lambda: function("%r:999999999 = a.b"), "100,000 results"),
    "alias size": (lambda: DOUBLING + function(), "expands past"),
    "alias depth": (lambda: CHAIN + function(), "expands past"),
    "alias cycle": (lambda: "#a = [#b]\n#b = [#a]\n" + function(), "#b is used but not defined"),
    "open string": (lambda: function('a.b "' + '\\"' * 10**5 + " //"), "unexpected character"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_input_past_a_limit_is_refused(tmp_path, name):
    make, message = REFUSED[name]
    (tmp_path / "k.mlir").write_text(make())
    (finding,) = run_capped(tmp_path / "k.mlir")
    assert finding["rule"] == "unreadable-input"
    assert message in finding["message"]


def test_a_gzip_bomb_is_refused(tmp_path):
    (tmp_path / "k.log.gz").write_bytes(gzip.compress(b"\n" * 2**24) * 500)
    (finding,) = run_capped(tmp_path / "k.log.gz")
    assert "expands past the limit" in finding["message"]


def test_tensors_too_large_to_replay_are_unknown(tmp_path):
    size = 2**30
    for side, constant in (("before", 1), ("after", 2)):
        (tmp_path / side).write_text(
            f"""tt.func @f(%p: !tt.ptr<i32>) {{
              %r = tt.make_range {{start = 0 : i32, end = {size} : i32}} : tensor<{size}xi32>
              %s = tt.splat %p : !tt.ptr<i32> -> tensor<{size}x!tt.ptr<i32>>
              %a = tt.addptr %s, %r : tensor<{size}x!tt.ptr<i32>>, tensor<{size}xi32>
              %v = arith.constant dense<{constant}> : tensor<{size}xi32>
              tt.store %a, %v : tensor<{size}x!tt.ptr<i32>>
              tt.return
            }}"""
        )
    (finding,) = run_capped("--before", tmp_path / "before", "--after", tmp_path / "after")
    assert (finding["rule"], finding["verdict"]) == ("value-changed", "unknown")


def test_the_deepest_nest_that_is_allowed_is_proved(verify_pair):
    depth = limits.REGION_NESTING - 2
    nest = function("scf.if %c {\n" * depth, 'tt.assert %c, "no" : i1', "}\n" * depth)
    assert (
        verify_pair(nest, nest.replace("tt.return", "%x = arith.constant true\ntt.return"))[
            "verdict"
        ]
        == "proved"
    )


def test_forgetting_what_is_cached_changes_no_report(verify, corpus, monkeypatch):
    names = ("outer_planes-3.7.1", "row_sum", "scaled_fp4-3.4.0", "sum_of_peaks")
    logs = [corpus / "logs" / f"{name}.log.gz" for name in names]
    arguments = "-j", "1", *logs, corpus / "views"
    with_caches = verify(*arguments)
    monkeypatch.setattr("verifier.driver.module_checker.MOST_NEW_OBJECTS", -(2**30))
    assert verify(*arguments) == with_caches
    verify(corpus / "views/reshape-surplus-ctas-bad.ttgir")
    assert unmet_demand.cache_info().currsize < 100


def test_damage_gives_no_internal_error(corpus):
    fuzzer, rng = runpy.run_path(corpus.parent / "fuzz/damage.py"), random.Random(0)
    texts = [
        gzip.decompress((corpus / "logs/row_sum.log.gz").read_bytes()).decode(),
        (corpus / "conflicts/partition-warps-ok.ttgir").read_text(),
        (corpus / "descriptors/other-swizzle-ok.ttgir").read_text(),
    ]
    for text in texts * 30:
        damaged = fuzzer["sample"](text, rng)
        assert not fuzzer["crashes"](damaged), damaged
