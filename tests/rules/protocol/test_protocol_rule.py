"""The rule on waits and barriers, on single modules."""

from itertools import product

import pytest
from protocol_programs import copy_ring, specialised

from verifier import api

RULE = "async-protocol"


def outcome(text):
    """The rule's fault, or `sound`, or `open`."""
    report = api.verify_text(text, api.Options(rules=api.Selection(only=(RULE,))))
    faults = [finding.counterexample["fault"] for finding in report.findings]
    return faults[0] if faults else "sound" if report.proved[RULE] else "open"


@pytest.mark.parametrize(("slots", "ahead"), [(1, 1), (2, 1), (2, 2), (3, 2), (3, 3), (5, 4)])
def test_a_wait_must_leave_only_later_tiles_pending(slots, ahead):
    assert outcome(copy_ring(slots, ahead, ahead - 1)) == "sound"
    assert outcome(copy_ring(slots, ahead, 0)) == "sound"
    assert outcome(copy_ring(slots, ahead, ahead)) == "reads-pending"


@pytest.mark.parametrize(("slots", "ahead"), [(1, 2), (2, 3), (3, 4)])
def test_a_ring_that_is_too_small_is_refuted(slots, ahead):
    assert outcome(copy_ring(slots, ahead, ahead - 1)) == "reads-pending"


@pytest.mark.parametrize("slots", [1, 2, 3])
def test_partitions_that_take_turns_are_sound(slots):
    assert outcome(specialised(slots)) == "sound"


@pytest.mark.parametrize(
    ("slots", "change"),
    list(product([1, 2, 3], [{"size": 8192}, {"size": 2048}, {"first_parity": 0}])),
)
def test_a_wait_that_cannot_pass_is_a_hang(slots, change):
    assert outcome(specialised(slots, **change)) == "hangs"


@pytest.mark.parametrize("change", [{"waits_for_room": False}, {"releases_early": True}])
def test_a_producer_that_runs_over_its_consumer_is_refuted(change):
    assert outcome(specialised(**change)) not in ("sound", "open")


def test_a_buffer_that_is_freed_under_a_copy_is_refuted():
    text = copy_ring(2, 2, 1).replace(
        "%all = ttg.async_wait {num = 0", "%all = ttg.async_wait {num = 1"
    )
    assert outcome(text) == "frees-pending"


def test_a_read_of_a_pending_slot_that_nothing_uses_is_no_fault():
    text = copy_ring(2, 2, 2).replace("arith.addf %sum, %tile", "arith.addf %sum, %sum")
    assert outcome(text) == "open"


def test_the_finding_names_the_copy_the_wait_the_slot_and_the_trips(verify_text, layoutcheck):
    text = copy_ring(3, 2, 2)
    (finding,) = verify_text(text)["findings"]
    found, lines = finding["counterexample"], ["", *text.splitlines()]
    assert "ttg.local_load" in lines[finding["line"]]
    assert "%first0.copy =" in lines[found["pending_line"]]
    assert "%done =" in lines[found["wait_line"]]
    assert (found["buffer"], found["slot"], found["trips"], found["trip"]) == ("%ring", 0, [1], 0)
    ring = [(each["trip"], each["slot"], each["access"]) for each in found["ring"]]
    assert ring == [(None, 0, "write"), (None, 1, "write"), (0, 0, "read")]
    shown = " ".join(layoutcheck("verify", "-", stdin=text).stdout.split())
    assert "%ring outside loops trip 0 slot 0 write READ (fault) slot 1 write" in shown
