"""A loop that only issues work has more of it pending on every trip."""

import pytest
from protocol_programs import DESCRIPTOR, SLOT, TILE, kernel

ALLOCATE = (
    f"%slot = ttg.local_alloc %zero : ({TILE}) -> {SLOT}\n%total = arith.addf %zero, %zero : {TILE}"
)
STORE = f"ttng.async_tma_copy_local_to_global %source[%k, %c0] %slot : {DESCRIPTOR}, {SLOT}"
DOT = f"%d = ttng.warp_group_dot %slot, %slot, %zero {{isAsync = true}} : {SLOT} * {SLOT} -> {TILE}"


def looping(work, wait):
    loop = f"scf.for %k = %c0 to %n step %c32 : i32 {{\n{work}\n}}"
    return kernel(
        f"{ALLOCATE}\n{loop}\n{wait}\nttg.local_dealloc %slot : {SLOT}", source=DESCRIPTOR
    )


@pytest.mark.parametrize("pending", [0, 1, 63, 64, 65, 200])
def test_only_a_wait_for_all_stores_lets_their_source_be_freed(verify_text, pending):
    text = looping(STORE, f"ttng.async_tma_store_wait {{pendings = {pending} : i32}}")
    verdict = verify_text(text, "--rule", "async-protocol")["verdict"]
    assert verdict == ("refuted" if pending else "proved")


def test_dots_that_pile_up_are_undecided(verify_text):
    wait = f"%all = ttng.warp_group_dot_wait %zero {{pendings = 0 : i32}} : {TILE}"
    report = verify_text(looping(DOT, wait), "--rule", "async-protocol")
    assert report["verdict"] == "partial"
    assert "ever more work pending" in str(report)
