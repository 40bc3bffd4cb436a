"""Rewrites that hang, race or wrap are not proved, and their right twins are."""

import pytest
import scheduled_rewrites
import unfollowed_rewrites
from protocol_programs import log

REWRITES = scheduled_rewrites.REWRITES | unfollowed_rewrites.REWRITES


@pytest.mark.parametrize("name", REWRITES)
def test_only_the_right_twin_is_proved(verify_text, name):
    pass_name, before, wrong, right = REWRITES[name]
    assert verify_text(log(pass_name, before, right))["verdict"] == "proved"
    assert verify_text(log(pass_name, before, wrong))["verdict"] in ("refuted", "partial")


def test_stores_in_flight_together_need_a_named_assumption(verify_text):
    text = log(*scheduled_rewrites.storing_twice("%n"))
    (run,) = verify_text(text)["passes"]
    assert run["values"] == "proved"
    assert [each.partition(":")[0] for each in run["assumptions"]] == ["disjoint-stores"]
    (run,) = verify_text(text, "--no-assume", "disjoint-stores")["passes"]
    assert run["values"] != "proved"


@pytest.mark.parametrize("count", [0, 1])
def test_a_wait_that_counts_a_masked_copy_needs_a_named_assumption(verify_text, count):
    text = log(*unfollowed_rewrites.counting_a_masked_copy(count))
    (run,) = verify_text(text)["passes"]
    assert [each.partition(":")[0] for each in run["assumptions"]] == ["no-skipped-copies"] * count
    (run,) = verify_text(text, "--no-assume", "no-skipped-copies")["passes"]
    assert (run["values"] == "proved") == (count == 0)
