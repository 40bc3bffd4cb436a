"""A loop reuses the bytes of a buffer that it allocates, and only phases show its work to be over."""

import pytest
from buffer_programs import ALLOCATE, allocate, store
from test_lowered_facts import LOOP, multiplying, placed
from test_premises import FETCH, LEFT, MULTIPLY, REUSE
from test_unseen_orders import values  # noqa: F401
from tiny_logs import under

NEW = allocate("%t", 16384, "STAGE"), store("tile", "%t", "STAGE")
PHASE = "%now = arith.andi %i, %c1 : i32"
WAIT, SELDOM = (f"ttng.wait_barrier %m, %now{guard} : MBARRIER" for guard in ("", ", %rare"))
UNMARKED = f"ttng.tc_gen5_mma %s, %t, %sum, %true, %true : {LEFT}, STAGE, TMEM\nttng.tc_gen5_commit %m : MBARRIER"
WORK = {"an MMA": MULTIPLY, "an MMA with no is_async": UNMARKED, "a TMA load": FETCH}


def as_scf(*lines):
    return LOOP, *lines, "}"


def as_blocks(*lines):
    return (
        "cf.br ^head(%c0 : i32)\n^head(%i: i32):\n%more = arith.cmpi slt, %i, %n : i32",
        *("cf.cond_br %more, ^body, ^exit\n^body:", *lines),
        "%next = arith.addi %i, %c1 : i32\ncf.br ^head(%next : i32)\n^exit:",
    )


def branch(condition, line, label):
    return f"cf.cond_br {condition}, ^{label}, ^{label}_end\n^{label}:\n{line}\ncf.br ^{label}_end\n^{label}_end:"


def looping(loop, *lines):
    return multiplying(allocate("%s", 0, LEFT), *loop(PHASE, *NEW, *lines))


def verdicts(values, right, wrong):  # noqa: F811
    return [values(placed(text, text)[0], text, (ALLOCATE,)) for text in (right, wrong)]


def is_only_the_first_proved(found):
    return found[0] == "proved" and found[1] in ("refuted", "not-covered")


@pytest.mark.parametrize(("loop", "work"), [(as_scf, "an MMA"), *((as_blocks, x) for x in WORK)])
def test_a_wait_above_the_reuse_must_end_the_work(values, loop, work):  # noqa: F811
    right = looping(loop, WORK[work], SELDOM, WAIT, REUSE)
    wrong = looping(loop, WORK[work], SELDOM, REUSE, WAIT)
    assert is_only_the_first_proved(verdicts(values, right, wrong))


def test_a_wait_in_a_branch_counts_only_where_it_is_taken(values):  # noqa: F811
    def waiting_if(condition):
        return looping(as_blocks, MULTIPLY, SELDOM, branch(condition, WAIT, "early"), REUSE, WAIT)  # fmt: skip

    assert is_only_the_first_proved(verdicts(values, waiting_if("%some"), waiting_if("%rare")))


def test_the_proof_says_that_a_phase_must_not_overflow(verify_text):
    after = looping(as_blocks, MULTIPLY, WAIT, REUSE)
    log = under("Before", ALLOCATE, placed(after, after)[0]) + under("Before", "cse", after)
    assert any("a phase" in each for each in verify_text(log)["passes"][0]["assumptions"])


def test_a_second_exit_of_the_loop_is_not_lost(values):  # noqa: F811
    last = "ttng.wait_barrier %m, %c1, %none : MBARRIER"

    def leaving(*lines):
        return multiplying(*as_blocks(PHASE, NEW[0], FETCH, *lines), REUSE, last)

    leave = "cf.cond_br %rare, ^exit, ^stay\n^stay:"
    assert is_only_the_first_proved(verdicts(values, leaving(WAIT), leaving(SELDOM, leave, WAIT)))
