"""A rewrite may cancel poison, and may not rest on poison that cancels."""

import pytest
from value_samples import LOOP, kernel

SOURCES = {
    "ub.poison": "%u = ub.poison : $I",
    "a masked lane": "%u = tt.load %ps, %mask : $P",
    "an overflow flag": "%u = arith.addi %x, %ms overflow<nsw> : $I",
    "a long shift": "%u = arith.shli %x, %ms : $I",
    "a buffer that is never written": "%s = ttg.local_alloc : () -> $S  %u = ttg.local_load %s : $S -> $I",
    "a loop that passes it on": (
        f"%o = ub.poison : $I  %u = {LOOP} iter_args(%a = %x) -> ($I) : i32 {{"
        " %b = arith.addi %a, %o : $I  scf.yield %b : $I }"
    ),
}
NEVER_POISON = {
    "a padded load": "%u = tt.load %ps, %mask, %ones : $P",
    "a short shift": "%u = arith.shli %x, %ones : $I",
    "a loop": (
        f"%u = {LOOP} iter_args(%a = %x) -> ($I) : i32 {{"
        " %b = arith.addi %a, %ms : $I  scf.yield %b : $I }"
    ),
}
TEST = "%t = arith.cmpi slt, %u, %ms : $I "
PLAIN = "%r = arith.addi %x, %zeros : $I"
CANCELLING = {
    "times zero": "%z = arith.muli %u, %zeros : $I  %r = arith.addi %x, %z : $I",
    "added and subtracted": "%z = arith.addi %x, %u : $I  %r = arith.subi %z, %u : $I",
    "subtracted and added": "%z = arith.subi %x, %u : $I  %r = arith.addi %z, %u : $I",
    "absorbed": "%z = arith.ori %x, %u : $I  %r = arith.andi %z, %x : $I",
    "equal to itself": "%t = arith.cmpi eq, %u, %u : $I  %r = arith.select %t, %x, %ms : $B, $I",
    "equal arms": f"{TEST} %r = arith.select %t, %x, %x : $B, $I",
    "arms that are proved equal": (
        f"{TEST} %y = arith.subi %x, %ms : $I  %z = arith.addi %y, %ms : $I"
        " %r = arith.select %t, %x, %z : $B, $I"
    ),
    "and false": (
        f"{TEST} %f = arith.constant dense<false> : $B  %g = arith.andi %t, %f : $B"
        " %r = arith.select %g, %ms, %x : $B, $I"
    ),
}


def verdict(verify_pair, source, before, after):
    return verify_pair(kernel(f"{source} {before}"), kernel(f"{source} {after}"))["verdict"]


@pytest.mark.parametrize("fold", CANCELLING)
@pytest.mark.parametrize("source", SOURCES)
def test_only_the_before_may_cancel_poison(verify_pair, source, fold):
    assert verdict(verify_pair, SOURCES[source], CANCELLING[fold], PLAIN) == "proved"
    assert verdict(verify_pair, SOURCES[source], PLAIN, CANCELLING[fold]) in ("refuted", "unknown")


@pytest.mark.parametrize("fold", CANCELLING)
@pytest.mark.parametrize("source", NEVER_POISON)
def test_a_value_that_is_never_poison_cancels_on_either_side(verify_pair, source, fold):
    assert verdict(verify_pair, NEVER_POISON[source], PLAIN, CANCELLING[fold]) == "proved"


def test_poison_may_cancel_where_the_before_is_poison_too(verify_pair):
    before = "%r = arith.addi %x, %u : $I"
    after = "%y = arith.addi %u, %u : $I  %z = arith.subi %x, %u : $I  %r = arith.addi %y, %z : $I"
    assert verdict(verify_pair, SOURCES["a masked lane"], before, after) == "proved"


def test_poison_does_not_cancel_between_two_carried_values(verify_pair):
    before = (
        f"%r = {LOOP} iter_args(%a = %x) -> ($I) : i32 {{"
        " %b = arith.addi %a, %ms : $I  scf.yield %b : $I }"
    )
    after = (
        f"%e:2 = {LOOP} iter_args(%a = %x, %d = %zeros) -> ($I, $I) : i32 {{"
        " %y = arith.addi %a, %ms : $I  %b = arith.addi %y, %u : $I  %f = arith.subi %d, %u : $I"
        " scf.yield %b, %f : $I, $I }  %r = arith.addi %e#0, %e#1 : $I"
    )
    assert verdict(verify_pair, NEVER_POISON["a padded load"], before, after) == "proved"
    assert verdict(verify_pair, SOURCES["a masked lane"], before, after) in ("refuted", "unknown")
