"""Orders that rest on a wait: on its token, or on the phase of its mbarrier."""

import re

import pytest
from buffer_programs import ALLOCATE, MEMBAR, allocate, load, store
from test_hidden_barriers import SHOWN, WAIT
from test_unseen_orders import (
    BARRIER,
    CLUSTER,
    READ,
    ROW,
    module,
    multicast,
    on_two_ctas,
    show,
    values,  # noqa: F401
)
from tiny_logs import under

TOKEN = "token %w"


def copy(name):
    return f"""{name}_copy = ttg.async_copy_global_to_local %pointers, %a : POINTERS -> ROW
{name}_group = ttg.async_commit_group tokens {name}_copy
{name} = ttg.async_wait {name}_group {{num = 0 : i32}}"""


def refilled(synced, between="", target="hip:gfx950", first=ROW):
    """A copy refills the buffer that a load has read."""
    read = f"%x = ttg.local_load %a {synced} : ROW -> ONE"
    again = copy("%v"), load("%y", "%a", "one"), show("%y", "ONE"), show("%x", "ONE")
    return module(first, copy("%w"), read, between, *again, target=target)


@pytest.mark.parametrize("passes", [(), ("tritonamdgpu-pipeline",)])
def test_a_read_with_a_token_needs_a_wait_before_its_refill(values, passes):  # noqa: F811
    def outcome(**how):
        return values(refilled("", **how), refilled(TOKEN, **how), passes)

    assert outcome(between="%idle = ttg.async_wait {num = 0 : i32}") == "proved"
    assert outcome(target="cuda:90") == "proved"
    assert outcome() == ("not-covered" if passes else "unknown")


def test_shifted_warps_need_a_barrier_after_that_wait(values):  # noqa: F811
    def outcome(*between):
        shifted = f"{ROW}\namdg.cond_barrier %flag"
        before = refilled(TOKEN, "\n".join(between), first=shifted)
        return values(before, before.replace("tt.return", f"{BARRIER}\ntt.return"))

    wait, bare = "%idle = ttg.async_wait {num = 0 : i32}", "rocdl.s.barrier"
    assert (outcome(wait, bare), outcome(wait), outcome(bare)) == ("proved", "unknown", "unknown")


def test_the_membar_pass_answers_for_a_token(verify_text):
    def verdicts(last):
        texts = (refilled(*how, first=allocate("%a", 0)) for how in ([""], [TOKEN], [TOKEN, last]))
        *early, late = texts
        late = re.sub(r"(ttg.async_wait.*)", rf"\1\n{BARRIER}", late)
        steps = zip(("cse", "triton-amdgpu-membar", "sccp"), (*early, late), strict=True)
        report = verify_text("".join(under("Before", *step) for step in steps))
        return [run["values"] for run in report["passes"]]

    assert verdicts(BARRIER) == ["proved", "proved"]
    assert verdicts("") == ["proved", "refuted"]


LEFT = "!ttg.memdesc<128x64xf16, #tma, #smem, mutable>"
EARLY, OTHER = WAIT.replace("%c0", "%c1"), WAIT.replace("%m", "%k")
ARRIVE = "ttng.arrive_barrier %k, 1 : MBARRIER"
MULTIPLY = f"ttng.tc_gen5_mma %s, %t, %sum, %true, %true, %m[%true] {{is_async}} : {LEFT}, STAGE, TMEM, MBARRIER"
COMMIT = "ttng.tc_gen5_commit %k : MBARRIER"
FETCH = """ttng.barrier_expect %m, 8192, %true : MBARRIER
ttng.async_tma_copy_global_to_local %descriptor[%c0, %c0] %t, %m, %true : DESCRIPTOR, MBARRIER -> STAGE"""
REUSE = "\n".join((allocate("%a", 16384), store("four", "%a"), READ, SHOWN))

# Each has a right kernel and a wrong one. REUSE takes the bytes of %t.
REUSES = {
    "the wait is for an earlier phase": ((MULTIPLY, EARLY, WAIT, REUSE), (MULTIPLY, EARLY, REUSE, WAIT)),
    "the wait is for another mbarrier": ((MULTIPLY, ARRIVE, WAIT, REUSE, OTHER), (MULTIPLY, ARRIVE, OTHER, REUSE, WAIT)),
    "a later commit reports the MMA": ((MULTIPLY, WAIT, REUSE, COMMIT, OTHER), (MULTIPLY, EARLY, REUSE, COMMIT, OTHER)),
    "the wait is for an earlier commit": ((MULTIPLY, COMMIT, OTHER, REUSE, WAIT), (COMMIT, MULTIPLY, OTHER, REUSE, WAIT)),
    "a copy that nothing reads": ((FETCH, EARLY, WAIT, REUSE), (FETCH, EARLY, REUSE, WAIT)),
}  # fmt: skip


@pytest.mark.parametrize("case", REUSES)
def test_a_buffer_is_not_reused_above_the_wait_for_its_work(values, case):  # noqa: F811
    def allocated(lines):
        place = "{tensor_memory_col_offset = 0 : i32, tensor_memory_row_offset = 0 : i32}"
        text = module(
            *(allocate("%s", 0, LEFT), allocate("%t", 16384, "STAGE")),
            *(allocate("%m", 24576, "MBARRIER"), allocate("%k", 24592, "MBARRIER")),
            f"%sum = ttng.tmem_alloc {place} : () -> TMEM",
            *(f"ttng.init_barrier {name}, 1 : MBARRIER" for name in ("%m", "%k")),
            *(*lines, "%y = ttng.tmem_load %sum : TMEM -> SUMS", show("%y", "SUMS")),
            target="cuda:100",
            attributes=", ttg.tensor_memory_size = 64 : i32",
        )
        unplaced = re.sub(r"\{allocation.offset = \d+ : i32\}|, ttg.shared = \d+ : i32", "", text)
        return values(unplaced, text, [ALLOCATE])

    assert list(map(allocated, REUSES[case])) == ["proved", "not-covered"]


BARE, ORDERED = multicast(None, ""), multicast(None, CLUSTER)


def membar(verify_text, before, after, *options):
    log = under("Before", MEMBAR, before) + under("Before", "cse", after)
    (run,) = verify_text(log, *options)["passes"]
    return run["values"], [each.partition(":")[0] for each in run["assumptions"]]


def test_the_phases_of_a_cluster_are_an_assumption_of_the_membar_pass(verify_text):
    assert membar(verify_text, BARE, ORDERED) == ("proved", ["cluster-phases"])
    assert membar(verify_text, BARE, ORDERED, "--no-assume", "cluster-phases")[0] == "not-covered"
    plain = allocate("%a", 0), store("one", "%a"), "{}", load("%x", "%a", "one"), show("%x", "ONE")
    sides = (on_two_ctas(*(x.replace("{}", y) for x in plain)) for y in ("", BARRIER))
    assert membar(verify_text, *sides) == ("proved", [])


def test_a_membar_pass_that_changes_nothing_has_the_same_assumption(verify_text):
    assert membar(verify_text, ORDERED, ORDERED) == ("unchanged", ["cluster-phases"])
    assert (
        membar(verify_text, ORDERED, ORDERED, "--no-assume", "cluster-phases")[0] == "not-covered"
    )
    assert membar(verify_text, BARE, BARE)[0] == "not-covered"
    report = verify_text(under("Before", MEMBAR, ORDERED) + under("Before", "cse", ORDERED))
    assert "under 1 assumption" in report["summary"]


def test_phases_that_a_pass_has_changed_are_not_assumed(verify_text):
    shifted = ORDERED.replace("wait_barrier %m, %c0", "wait_barrier %m, %c1")
    assert membar(verify_text, BARE, shifted)[0] == "not-covered"
    steps = ("cse", BARE), (MEMBAR, BARE.replace("%m, %c0", "%m, %c1")), ("sccp", shifted)
    report = verify_text("".join(under("Before", *step) for step in steps))
    assert (report["passes"][0]["values"], report["verdict"]) == ("not-covered", "partial")
