"""Over several passes, only the user's `allow_reorder` reshape may change its order."""

import pytest

TEXT = """
// -----// IR Dump Before Pass (tritongpu-remove-layout-conversions) //----- //
#rows = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [4, 8], warpsPerCTA = [1, 1], order = [1, 0]}>
#columns = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [4, 8], warpsPerCTA = [1, 1], order = [0, 1]}>
#flat = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [1], order = [0]}>
module attributes {"ttg.num-warps" = 1 : i32, "ttg.threads-per-warp" = 32 : i32} {
tt.func public @f(%p: !tt.ptr<i32>, %q: !tt.ptr<i32>) {
%i = tt.make_range {start = 0 : i32, end = 32 : i32} : $I
%pb = tt.splat %p : !tt.ptr<i32> -> $P
%ps = tt.addptr %pb, %i : $P, $I
%qb = tt.splat %q : !tt.ptr<i32> -> $P
%qs = tt.addptr %qb, %i : $P, $I
%x = tt.load %ps : $P
%y = tt.load %qs : $P
BODY
tt.store %ps, %u : $P
tt.store %qs, %v : $P
tt.return
}
}
"""


def reorder(result, source, layout):
    """With `rows` it keeps the order."""
    tile = f"tensor<4x8xi32, #{layout}>"
    return (
        f"{result}0 = tt.reshape {source} : $I -> tensor<4x8xi32, #rows>\n"
        f"{result}1 = ttg.convert_layout {result}0 : tensor<4x8xi32, #rows> -> {tile}\n"
        f"{result} = tt.reshape {result}1 allow_reorder : {tile} -> $I\n"
    )


def copy(result, source):
    return f"{result} = ttg.convert_layout {source} : $I -> $I\n"


def again(result, source, layout):
    tile = f"tensor<4x8xi32, #{layout}>"
    return (
        f"{result}0 = tt.reshape {source} allow_reorder : $I -> {tile}\n"
        f"{result}1 = ttg.convert_layout {result}0 : {tile} -> tensor<4x8xi32, #rows>\n"
        f"{result} = tt.reshape {result}1 : tensor<4x8xi32, #rows> -> $I\n"
    )


def many(layouts):
    """Each reshape has a source of its own, and is stored unless its layout is None."""
    return (
        copy("%u", "%x")
        + copy("%v", "%y")
        + "".join(
            f"%c{n} = arith.constant dense<{n + 2}> : $I\n%s{n} = arith.muli %x, %c{n} : $I\n"
            + reorder(f"%r{n}_", f"%s{n}", layout or "rows")
            + (f"tt.store %qs, %r{n}_ : $P\n" if layout else "")
            for n, layout in layouts.items()
        )
    )


USERS = reorder("%u", "%x", "rows")
DOUBLED = "%two = arith.constant dense<2> : $I\n%v = arith.muli %t, %two : $I\n"
# Whether the last pass is right, and the snapshots.
LOGS = {
    "the user's is re-encoded beside an inserted twin": (
        True,
        USERS + copy("%v", "%x"),
        USERS + reorder("%v", "%x", "rows"),
        reorder("%v", "%x", "rows") + reorder("%u", "%x", "columns"),
    ),
    "an inserted twin of the user's is re-encoded": (
        False,
        USERS + copy("%v", "%x"),
        USERS + reorder("%v", "%x", "rows"),
        USERS + reorder("%v", "%x", "columns"),
    ),
    "an inserted twin takes the user's place in the text": (
        False,
        USERS + copy("%v", "%x"),
        USERS + reorder("%v", "%x", "rows"),
        reorder("%v", "%x", "rows") + USERS,
        reorder("%v", "%x", "columns") + USERS,
    ),
    "the freedom moves from the user's to its twin": (
        False,
        USERS + copy("%v", "%x"),
        copy("%u", "%x") + reorder("%v", "%x", "rows"),
        copy("%u", "%x") + reorder("%v", "%x", "columns"),
    ),
    "many are re-encoded as a dead one goes": (
        True,
        many({0: None} | dict.fromkeys(range(1, 11), "rows")),
        many({n: ("rows", "columns")[n % 2] for n in range(1, 11)}),
    ),
    "the user's is re-encoded beside an inserted one": (
        True,
        USERS + copy("%v", "%y"),
        USERS + reorder("%v", "%y", "rows"),
        reorder("%u", "%x", "columns") + reorder("%v", "%y", "rows"),
    ),
    "an inserted one is re-encoded beside the user's": (
        False,
        USERS + copy("%v", "%y"),
        USERS + reorder("%v", "%y", "rows"),
        reorder("%u", "%x", "columns") + reorder("%v", "%y", "columns"),
    ),
    "an inserted one takes the place of a dead one": (
        False,
        reorder("%dead", "%x", "rows") + copy("%u", "%x") + copy("%v", "%y"),
        copy("%u", "%x") + reorder("%v", "%y", "rows"),
        copy("%u", "%x") + reorder("%v", "%y", "columns"),
    ),
    "an inserted one that feeds a new op takes the place of the user's": (
        False,
        USERS + "%v = arith.addi %y, %y : $I\n",
        copy("%u", "%x") + reorder("%t", "%y", "rows") + DOUBLED,
        copy("%u", "%x") + reorder("%t", "%y", "columns") + DOUBLED,
    ),
    "the user's feeds a new op, and is re-encoded": (
        True,
        copy("%u", "%x") + reorder("%t", "%y", "rows") + "%v = arith.addi %t, %t : $I\n",
        copy("%u", "%x") + reorder("%t", "%y", "rows") + DOUBLED,
        copy("%u", "%x") + reorder("%t", "%y", "columns") + DOUBLED,
    ),
    "an inserted one moves ahead of the user's": (
        False,
        USERS + copy("%v", "%y"),
        USERS + reorder("%v", "%y", "rows"),
        reorder("%v", "%y", "rows") + USERS,
        reorder("%v", "%y", "columns") + USERS,
    ),
    "clones are re-encoded alike": (
        True,
        USERS + copy("%v", "%u"),
        USERS + reorder("%v", "%x", "rows"),
        reorder("%u", "%x", "columns") + reorder("%v", "%x", "columns"),
    ),
    "one clone is re-encoded": (
        False,
        USERS + copy("%v", "%u"),
        USERS + reorder("%v", "%x", "rows"),
        USERS + reorder("%v", "%x", "columns"),
    ),
    "a second reshape of a value that is also stored": (
        False,
        USERS + copy("%v", "%u"),
        USERS + again("%v", "%u", "rows"),
        USERS + again("%v", "%u", "columns"),
    ),
    "a second reshape is the only user of the first": (
        True,
        USERS.replace("%u", "%t") + copy("%u", "%t") + copy("%v", "%y"),
        USERS.replace("%u", "%t") + again("%u", "%t", "rows") + copy("%v", "%y"),
        USERS.replace("%u", "%t") + again("%u", "%t", "columns") + copy("%v", "%y"),
    ),
}


@pytest.mark.parametrize("held", [2**20, 0], ids=["whole", "too long to hold"])
@pytest.mark.parametrize("name", LOGS)
def test_only_the_last_pass_is_in_question(verify_text, monkeypatch, name, held):
    monkeypatch.setattr("verifier.grammar.logs.compiles._HELD_CHARACTERS", held)
    is_right, *bodies = LOGS[name]
    text = "".join(TEXT.replace("BODY", body) for body in bodies)
    text = text.replace("$I", "tensor<32xi32, #flat>")
    text = text.replace("$P", "tensor<32x!tt.ptr<i32>, #flat>")
    proved = [run["values"] == "proved" for run in verify_text(text)["passes"]]
    assert proved == [True] * (len(bodies) - 2) + [is_right]
