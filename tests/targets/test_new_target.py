"""A target is one definition: a made-up one is registered here, and nothing else is told of it."""

import pytest
from tiny_logs import blamed, dump, module, reasons, runs, under

from verifier.targets import TARGETS, Role, Target, roles_of
from verifier.targets.target import register

ACME = Target(
    name="acme",
    passes={
        "*acme-retile": Role.LAYOUT,
        "acme-hoist-loads": Role.SCHEDULER,
        "acme-to-llvm": Role.LOWERING,
    },
)

LOAD = "    %x = tt.load %p : !tt.ptr<i32>\n"
STORE = "    tt.store %q, %c : !tt.ptr<i32>\n"


def kernel(accesses):
    return (
        "module {\n  tt.func public @f(%p: !tt.ptr<i32>, %q: !tt.ptr<i32>, %r: !tt.ptr<i32>) {\n"
        f"    %c = arith.constant 7 : i32\n{accesses}    tt.store %r, %x : !tt.ptr<i32>\n"
        "    tt.return\n  }\n}\n"
    )


def run_of(name, before, after):
    return under("Before", name, before) + under("After", name, after)


@pytest.fixture
def without_and_with_acme(verify_text):
    def verify_twice(log):
        without = verify_text(log)
        register(ACME)
        return without, verify_text(log)

    yield verify_twice
    TARGETS.remove(ACME)
    roles_of.cache_clear()


@pytest.mark.parametrize("name", ["acme-retile", "fork-acme-retile"])
def test_its_layout_pass_must_be_decided(without_and_with_acme, name):
    opaque = module(1).replace("    tt.return", '    "acme.fence"() : () -> ()\n    tt.return')
    without, known = without_and_with_acme(run_of(name, module(1), opaque))
    assert (without["verdict"], runs(without)) == ("partial", [(name, "not-covered")])
    assert (known["verdict"], runs(known)) == ("unknown", [(name, "unknown")])


def test_its_scheduler_may_move_a_load_past_a_store(without_and_with_acme):
    log = run_of("acme-hoist-loads", kernel(STORE + LOAD), kernel(LOAD + STORE))
    without, known = without_and_with_acme(log)
    assert blamed(without) == [("refuted", "acme-hoist-loads")]
    assert (known["verdict"], runs(known)) == ("proved", [("acme-hoist-loads", "proved")])
    assert known["passes"][0]["assumptions"]


def test_its_lowering_is_in_scope(without_and_with_acme):
    log = dump("Before", "cse", 1) + dump("Before", "acme-to-llvm", 1)
    without, known = without_and_with_acme(log)
    assert runs(without) == [("cse", "unchanged")]
    assert runs(known) == [("cse", "unchanged"), ("acme-to-llvm", "not-covered")]
    assert "its output is not in the log" in reasons(known)["acme-to-llvm"]
