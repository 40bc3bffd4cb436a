"""Whether a snapshot is the output of the pass above it, or the start of the next compile."""

import pytest
from buffer_programs import ALLOCATE, MEMBAR, allocate, kernel, load, store
from tiny_logs import blamed, module, runs, under

FIRST_PASSES = ("inline", "gluon-inline")
NO_LAYOUTS = ' attributes {"ttg.num-warps" = 1 : i32}'
AUTO = "    %r = tt.make_range {end = 4 : i32, start = 0 : i32} : tensor<4xi32, #gluon.auto_encoding>\n"


def placed(constant, *lines, file="k.py"):
    """A kernel with a constant from each of these lines of a file, and one from line 1 of k.py."""
    idle = "".join(
        f'    %i{n} = arith.constant 9 : i32 loc("{file}":{n}:1)\n' for n in lines
    ).replace("%i", "%idle")
    return module(constant).replace(": i32\n", f': i32 loc("k.py":1:1)\n{idle}', 1)


def log(before, following, after, name="my-pass"):
    steps = ("sccp", before), (name, before), (following, after)
    return "".join(under("Before", *step) for step in steps)


def renamed(text):
    return text.replace("@f(", "@g(")


def two_kernels(text):
    function = text[text.index("  tt.func") : text.rindex("}")]
    return text.replace(function, function + renamed(function))


# A before, the header below it, and a wrong output
HIDDEN = {
    **{f"{name} follows": (module(1), name, module(2)) for name in FIRST_PASSES},
    **{f"{name}, with locations": (placed(1, 5), name, placed(2)) for name in FIRST_PASSES},
    "code from the pass's own file": (placed(1), "inline", placed(2, 7, file="library.py")),
    "the kernel is renamed": (module(1), "cse", renamed(module(2))),
    "it is renamed, and keeps its locations": (placed(1), "inline", renamed(placed(2))),
    "the first kernel is deleted": (two_kernels(module(1)), "inline", renamed(module(1))),
    "they are dropped above inline": (placed(1), "inline", placed(2).replace(NO_LAYOUTS, "")),
    "encodings to infer": (module(1), "gluon-inline", module(2).replace("    %c", f"{AUTO}    %c")),
    "it is renamed above gluon-inline": (module(1), "gluon-inline", renamed(module(2))),
    "it is renamed above the log's first pass": (module(1), "sccp", renamed(module(2))),
    "the layouts are dropped": (module(1), "cse", module(2).replace(NO_LAYOUTS, "")),
}
NEXT_COMPILES = {
    "code that had been removed": (placed(1), "gluon-inline", placed(2, 5)),
    "another file": (placed(1), "gluon-inline", placed(2).replace("k.py", "other.py")),
    "no layouts yet": (placed(1), "inline", placed(2, 5).replace(NO_LAYOUTS, "")),
}
HIDDEN |= {f"made-up locations: {name}": case for name, case in NEXT_COMPILES.items()}
HIDDEN["renamed, with made-up locations"] = placed(1), "cse", renamed(placed(2, 5))


@pytest.mark.parametrize("case", HIDDEN)
def test_a_wrong_output_is_not_taken_for_the_next_compile(verify_text, case):
    report = verify_text(log(*HIDDEN[case]))
    assert (report["verdict"], runs(report)[-1]) == ("partial", ("my-pass", "not-covered"))
    assert verify_text(log(*HIDDEN[case]), "--strict")["verdict"] == "unknown"


@pytest.mark.parametrize("name", FIRST_PASSES)
def test_a_right_output_is_proved_though_a_first_pass_follows(verify_text, name):
    report = verify_text(log(placed(1, 5), name, placed(1)))
    assert (report["verdict"], runs(report)[-1]) == ("proved", ("my-pass", "proved"))


@pytest.mark.parametrize("case", NEXT_COMPILES)
def test_the_next_compile_follows_the_end_of_a_stage(verify_text, case):
    report = verify_text(log(*NEXT_COMPILES[case], name="canonicalize"))
    assert (report["verdict"], runs(report)) == ("proved", [("sccp", "unchanged")])


@pytest.mark.parametrize("name", FIRST_PASSES)
def test_a_pass_must_add_its_barriers_though_a_first_pass_follows(verify_text, name):
    def output(*between):
        lines = allocate("%a", 0), store("one", "%a"), *between, load("%x", "%a", "four")
        return kernel("\n".join(lines))

    def report(after):
        return verify_text(log(output(), name, after, MEMBAR))

    assert report(output("ttg.barrier local"))["verdict"] == "proved"
    for wrong in (output(), output("%idle = arith.constant 7 : i32")):
        assert blamed(report(wrong)) == [("refuted", MEMBAR)]


def test_a_pass_that_places_nothing_is_not_proved_where_a_compile_may_start(verify_text):
    before = kernel("%a = ttg.local_alloc : () -> ROW\n" + store("one", "%a"))
    after = before.replace("    tt.return", "    %idle = arith.constant 7 : i32\n    tt.return")
    assert runs(verify_text(log(before, "inline", after, ALLOCATE)))[-1][1] == "not-covered"
