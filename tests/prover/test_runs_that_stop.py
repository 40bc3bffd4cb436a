"""A run that an assert ends is defined, whatever the code after the assert would have done."""

import pytest
from short_kernels import module

# %past is poison just where %fits is false, and %wraps is the same sum without the flag.
START = """%true = arith.constant true; %false = arith.constant false
%most = arith.constant 2147483647 : i32; %fits = arith.cmpi ne, %n, %most : i32
%next = arith.addi %n, %c1 overflow<nsw> : i32; %past = arith.cmpi sgt, %next, %m : i32
%sum = arith.addi %n, %c1 : i32; %wraps = arith.cmpi sgt, %sum, %m : i32
%has = arith.cmpi ne, %m, %c0 : i32; """
STORE, OTHER = "tt.store %q, %n : $G; ", "tt.store %p, %n : $G; "
DEAD = "%idle = arith.constant 9 : i32; "


def check(condition):
    return f'tt.assert {condition}, "x" : i1; '


def assume(condition):
    return f"llvm.intr.assume {condition} : i1; "


def when(condition, body=STORE):
    return f"scf.if {condition} {{; {body}}}; "


def jump(condition, body=STORE):
    return f"cf.cond_br {condition}, ^then, ^join; ^then:; {body}cf.br ^join; ^join:; "


def counted(upper, body=STORE, step="%c1"):
    return f"scf.for %k = %c0 to {upper} step {step} : i32 {{; {body}}}; "


def uncounted(result, body):
    return f"""{result} = scf.while (%j = %c0) : (i32) -> i32 {{; %g = arith.cmpi ne, %j, %n : i32
scf.condition(%g) %j : i32; }} do {{; ^bb0(%k: i32):; {body}%l = arith.addi %k, %c4 : i32
scf.yield %l : i32; }}; """


def trapped(rest):
    return f"cf.cond_br %c, ^trap, ^end; ^trap:; {STORE}{check('%false')}{rest}; ^end:; {OTHER}"


def forked(partition):
    return f"""%bar = ttg.local_alloc : () -> $B; ttng.init_barrier %bar, 1 : $B
ttg.warp_specialize(%bar, %p, %m); default {{; {check("%has")}ttng.arrive_barrier %bar, 1 : $B
ttg.warp_yield; }}; partition0(%b: $B, %to: $G, %by: i32) num_warps(4) {{
%z = arith.constant 0 : i32; %k = arith.constant 99 : i32; {partition}tt.store %to, %d : $G
ttg.warp_return; }} : ($B, $G, i32) -> (); """


WAIT, DIVIDE = "ttng.wait_barrier %b, %z : $B; ", "%d = arith.divui %k, %by : i32; "
SECOND_TRIP = "%h = arith.cmpi eq, %k, %c4 : i32; " + when("%h", check("%false"))
CHECKS_LATER = when("%past", check("%c")) + assume("%has")


def changed(before, wrong):
    return before, before + DEAD, wrong


def by_poison(shape, poisoned, plain):
    """The flag may go, but the assert that rules out the overflow must stay."""
    guard = check("%fits")
    return guard + shape(poisoned), guard + shape(plain), check("%true") + shape(plain)


def gains(before, first):
    return changed(before, first + before)


# Each has a before, an after that refines it, and an after that does not.
CASES = {
    "a later branch is on poison": by_poison(when, "%past", "%wraps"),
    "a later jump is on poison": by_poison(jump, "%past", "%wraps"),
    "a later bound is poison": by_poison(counted, "%next", "%sum"),
    "a later assert is behind poison": gains(check("%fits") + CHECKS_LATER, assume("%fits")),
    "an assert that is not reached is behind poison": gains(when("%fits", CHECKS_LATER), assume("%fits")),
    "its loop has no exit": changed(trapped("cf.br ^trap"), OTHER),
    "a later loop has no exit": changed(trapped("cf.br ^spin; ^spin:; cf.br ^spin"), OTHER),
    "no exit is taken": changed(trapped("cf.cond_br %false, ^end, ^on; ^on:; cf.cond_br %false, ^end, ^trap"), OTHER),
    "it ends a loop that would hang": gains(uncounted("%r", SECOND_TRIP), uncounted("%s", "")),
    "it comes before a counter wraps": gains(counted("%n", SECOND_TRIP, "%c4"), counted("%n", "", "%c4")),
    "an assume rests on another partition": gains(forked(WAIT + DIVIDE), assume("%has")),
    "a division no longer waits for it": changed(forked(WAIT + DIVIDE), forked(DIVIDE + WAIT)),
}  # fmt: skip


@pytest.fixture
def is_proved(verify_pair):
    def prove(before, after):
        (run,) = verify_pair(module(START + before), module(START + after))["passes"]
        return run["values"] == "proved"

    return prove


@pytest.mark.parametrize("case", CASES)
def test_only_the_right_twin_is_proved(is_proved, case):
    before, right, wrong = CASES[case]
    assert is_proved(before, right)
    assert not is_proved(before, wrong)


def test_a_loop_with_an_assert_may_be_lowered(is_proved):
    body, last = when("%past", check("%c")), "%v = tt.load %q : $G; tt.store %p, %v : $G"
    lowered = f"""cf.br ^head(%c0 : i32); ^head(%k: i32):; %g = arith.cmpi ne, %k, %n : i32
cf.cond_br %g, ^body, ^end; ^body:; {jump("%past", check("%c"))}%l = arith.addi %k, %c4 : i32
cf.br ^head(%l : i32); ^end:; """
    assert is_proved(check("%fits") + uncounted("%r", body) + last, check("%fits") + lowered + last)
