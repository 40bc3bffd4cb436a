"""The meaning of buffer IR, on small functions that no merge gives."""

from itertools import permutations

import pytest

HEAD = """func.func @f(%a: memref<8xi32>, %b: memref<8xi32>, %n: index, %flag: i1) {
%c0 = arith.constant 0 : index
%c1 = arith.constant 1 : index
%one = arith.constant 1 : i32
%two = arith.constant 2 : i32
%buffer = memref.alloc() : memref<8xi32>
"""
WRITE_OUT = "memref.copy %buffer, %b : memref<8xi32> to memref<8xi32>"
READ_IN = "memref.copy %a, %buffer : memref<8xi32> to memref<8xi32>"
ANY = "memref<?xi32, strided<[?], offset: ?>>"


def fill(value, target="%buffer"):
    return f"linalg.fill ins({value} : i32) outs({target} : memref<8xi32>)"


def fill_part(value, offset, size, stride=1, target="%buffer"):
    name = f"%part_{offset}_{size}_{stride}".replace("_%", "_")
    view = ANY if isinstance(size, str) else ANY.replace("?", str(size), 1)
    return f"""{name} = memref.subview {target}[{offset}] [{size}] [{stride}] : memref<8xi32> to {view}
linalg.fill ins({value} : i32) outs({name} : {view})"""


def load(offset):
    return f"%at = arith.constant {offset} : index\n%x = memref.load %a[%at] : memref<8xi32>"


def load_private(offset):
    return load(offset).replace("%a[", "%buffer[")


def copy_in(offset, size):
    view = f"memref<{size}xi32, strided<[1], offset: {offset}>>"
    box = f"[{offset}] [{size}] [1] : memref<8xi32> to {view}"
    views = f"%from = memref.subview %a{box}\n%to = memref.subview %buffer{box}"
    return f"{views}\nmemref.copy %from, %to : {view} to {view}"


def loop(*body):
    return "\n".join(["scf.for %i = %c0 to %n step %c1 {", *body, "}"])


def when(*body):
    return "\n".join(["scf.if %flag {", *body, "}"])


def foreign(name="x.touch", operand="%buffer"):
    return f'"{name}"({operand}) : (memref<8xi32>) -> ()'


STORE_X = "memref.store %x, %b[%c0] : memref<8xi32>"
DIVISION = "%ratio = arith.divui %c1, %n : index"
CHOICE = """%picked = scf.if %flag -> (i32) {{
scf.yield {} : i32
}} else {{
scf.yield {} : i32
}}"""
SELECT = "%picked = arith.select %flag, %one, %two : i32"
LOW_HALF = fill_part("%one", 0, 4, target="%a")
CASES = {
    "strided fills cover the buffer": ([fill("%one"), WRITE_OUT], [fill_part("%one", 0, 4, 2), fill_part("%one", 1, 4, 2), WRITE_OUT], "proved"),
    "strided fills leave a gap": ([fill("%one"), WRITE_OUT], [fill_part("%one", 0, 3, 3), fill_part("%one", 1, 4, 2), WRITE_OUT], "concat-fill-dropped"),
    "poison may become a value": ([WRITE_OUT], [fill("%one"), WRITE_OUT], "proved"),
    "the after reads a part of what the before reads": ([copy_in(2, 5), load_private(3), STORE_X], [copy_in(3, 2), load_private(3), STORE_X], "proved"),
    "or one element of it": ([copy_in(2, 5), load_private(3), STORE_X], [load(3), STORE_X], "proved"),
    "it reads more of an argument whose size is known": ([copy_in(2, 5), load_private(3), STORE_X], [copy_in(3, 5), load_private(3), STORE_X], "proved"),
    "an unused division is dropped": ([DIVISION], [], "proved"),
    "one is added": ([], [DIVISION], "concat-undefined"),
    "one leaves its branch": ([when(DIVISION)], [DIVISION], "concat-undefined"),
    "one enters a branch": ([DIVISION], [when(DIVISION)], "proved"),
    "a store is dropped": ([fill("%one", "%b")], [], "concat-values"),
    "a store is added": ([], [fill("%one", "%b")], "concat-values"),
    "a store gets a guard": ([fill("%one", "%b")], [when(fill("%one", "%b"))], "concat-values"),
    "a store loses its guard": ([when(fill("%one", "%b"))], [fill("%one", "%b")], "concat-values"),
    "a store goes to another argument": ([fill("%one", "%b")], [fill("%one", "%a")], "concat-values"),
    "the after adds a subview that may not fit": ([READ_IN, WRITE_OUT], [fill_part("%one", 0, "%n"), READ_IN, WRITE_OUT], "concat-undefined"),
    "the before shows that it fits": ([fill_part("%two", 0, "%n"), READ_IN, WRITE_OUT], [fill_part("%one", 0, "%n"), READ_IN, WRITE_OUT], "proved"),
    "it fits only under the before's guard": ([when(fill_part("%two", 0, "%n")), READ_IN, WRITE_OUT], [fill_part("%one", 0, "%n"), READ_IN, WRITE_OUT], "concat-undefined"),
    "a load passes a store elsewhere": ([load(4), LOW_HALF, STORE_X], [LOW_HALF, load(4), STORE_X], "proved"),
    "a load passes a store to its element": ([load(3), LOW_HALF, STORE_X], [LOW_HALF, load(3), STORE_X], "concat-values"),
    "a load passes a loop that stores to its element": ([load(3), loop(LOW_HALF), STORE_X], [loop(LOW_HALF), load(3), STORE_X], "concat-values"),
    "a load passes a store to an argument that may overlap": ([load(0), fill("%one", "%b"), STORE_X], [fill("%one", "%b"), load(0), STORE_X], "unknown"),
    "a branch is a select": ([CHOICE.format("%one", "%two"), fill("%picked", "%b")], [SELECT, fill("%picked", "%b")], "proved"),
    "a branch is the other select": ([CHOICE.format("%two", "%one"), fill("%picked", "%b")], [SELECT, fill("%picked", "%b")], "concat-values"),
    "a loop that may not run hides no fill": ([fill("%one"), loop(READ_IN), WRITE_OUT], [fill("%two"), loop(READ_IN), WRITE_OUT], "concat-padding-differs"),
    "nor does one under a guard": ([fill("%one"), when(READ_IN, loop(READ_IN)), WRITE_OUT], [fill("%two"), when(READ_IN, loop(READ_IN)), WRITE_OUT], "concat-padding-differs"),
    "a foreign op sees the same buffer": ([fill("%one"), foreign(), WRITE_OUT], [fill("%one"), "%unused = arith.addi %one, %two : i32", foreign(), WRITE_OUT], "proved"),
    "a foreign op sees another buffer": ([fill("%one"), foreign()], [fill("%two"), foreign()], "unknown x.touch"),
    "a foreign op may keep a buffer for later": ([foreign(), fill("%one"), foreign(operand="%a")], [foreign(), fill("%two"), foreign(operand="%a")], "unknown x.touch"),
    "a foreign op may write an argument": ([load(0), foreign(operand="%b"), STORE_X], [foreign(operand="%b"), load(0), STORE_X], "unknown x.touch"),
    "a foreign op is replaced": ([foreign(operand="%a")], [foreign("x.poke", "%a")], "unknown x.poke"),
    "a foreign op is dropped": ([foreign(operand="%a"), fill("%one", "%b")], [fill("%one", "%b")], "unknown x.touch"),
    "an attribute that is not known": ([READ_IN, WRITE_OUT], [READ_IN.replace(" :", " {x.reversed} :"), WRITE_OUT], "unknown memref.copy"),
    "a stride that may be zero": ([fill_part("%one", 0, 2, "%n"), WRITE_OUT], [fill("%one"), WRITE_OUT], "unknown stride"),
    "a before that is never defined": ([fill_part("%one", 7, 2), fill("%one", "%b")], [fill("%two", "%b")], "unknown every input"),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES)
def test_meaning(verify_pair, case):
    *bodies, expected = CASES[case]
    report = verify_pair(*map(function_of, bodies), "--certify")
    verdict, _, words = expected.partition(" ")
    assert [run for run in report["passes"] if not run.get("certified", True)] == []
    if verdict.startswith("concat-"):
        assert [(f["verdict"], f["rule"]) for f in report["findings"]] == [("refuted", verdict)]
    else:
        assert report["verdict"] == verdict
        assert all(words in finding["message"] for finding in report["findings"])


@pytest.mark.parametrize(
    ("offset", "size", "verdict"),
    [(2, 5, "proved"), (3, 4, "proved"), (3, 5, "refuted"), (1, 3, "unknown")],
)
def test_of_an_argument_of_unknown_size_only_what_the_before_reads_may_be_read(
    verify_pair, offset, size, verdict
):
    window = "%a = memref.reinterpret_cast %all to offset: [0], sizes: [8], strides: [1]"
    window += " : memref<?xi32> to memref<8xi32>"
    before, after = (
        function_of([window, *body, load_private(3), STORE_X]).replace(
            "%a: memref<8", "%all: memref<?"
        )
        for body in ([copy_in(2, 5), fill_part("%one", 0, 1)], [copy_in(offset, size)])
    )
    assert verify_pair(before, after)["verdict"] == verdict


def test_an_alloc_whose_boxes_share_memory_is_not_proved(verify_pair):
    def function(*rows):
        tile, row = "memref<2x2xi32, strided<[1, 1]>>", "memref<2xi32, strided<[1], offset: ?>>"
        fills = "".join(
            f"%row{n} = memref.subview %tile[{n}, 0] [1, 2] [1, 1] : {tile} to {row}\n"
            f"linalg.fill ins(%value{n} : i32) outs(%row{n} : {row})\n"
            for n in rows
        )
        return f"""func.func @f(%out: memref<2x2xi32>, %value0: i32, %value1: i32) {{
%tile = memref.alloc() : {tile}
{fills}memref.copy %tile, %out : {tile} to memref<2x2xi32>
return
}}"""

    assert verify_pair(function(0, 1), function(1, 0))["verdict"] == "unknown"


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("0.0", "-0.0", "refuted"),
        ("0x7FC00000", "0x7FC00001", "refuted"),
        ("0x7FC00000", "0x7FC00000", "proved"),
        ("0x3F800000", "1.0", "proved"),
    ],
)
def test_floats_are_compared_by_their_bits(verify_pair, old, new, verdict):
    def function(padding, extra=""):
        return f"""func.func @f(%out: memref<2xf32>) {{
%padding = arith.constant {padding} : f32{extra}
linalg.fill ins(%padding : f32) outs(%out : memref<2xf32>)
return
}}"""

    unused = "\n%unused = tensor.empty() : tensor<2xf32>"
    assert verify_pair(function(old), function(new, unused))["verdict"] == verdict


def prefix_sum(size, padding):
    return [
        *([fill(padding)] if padding else []),
        fill_part("%one", 0, 4),
        "%tile = bufferization.to_tensor %buffer : memref<8xi32>",
        "%four = arith.constant 4 : index",
        "%few = arith.minui %n, %four : index",
        f"%prefix = tensor.extract_slice %tile[0] [{size}] [1] : tensor<8xi32> to tensor<?xi32>",
        "%start = arith.constant dense<0> : tensor<i32>",
        "%sum = linalg.reduce ins(%prefix : tensor<?xi32>) outs(%start : tensor<i32>) dimensions = [0]",
        "(%in: i32, %so_far: i32) {\n%more = arith.addi %in, %so_far : i32\nlinalg.yield %more : i32\n}",
        "%x = tensor.extract %sum[] : tensor<i32>",
        STORE_X,
    ]


def function_of(body):
    return HEAD + "\n".join([*body, "return", "}"])


def test_a_reduction_may_have_a_size_that_is_known_only_at_run_time(verify_pair):
    def verdict(before, after):
        return verify_pair(function_of(before), function_of(after))["verdict"]

    assert verdict(prefix_sum("%few", "%two"), prefix_sum("%few", None)) == "proved"
    assert verdict(prefix_sum("%n", "%two"), prefix_sum("%n", None)) == "refuted"
    assert verdict(prefix_sum("%n", "%one"), prefix_sum("%few", "%one")) == "refuted"
    other_start = [line.replace("dense<0>", "dense<1>") for line in prefix_sum("%c0", "%one")]
    assert verdict(prefix_sum("%c0", "%one"), other_start) == "refuted"


def test_what_the_before_promises_is_assumed(verify_pair):
    parity = "%low = arith.andi %n, %c1 : index\n%even = arith.cmpi eq, %low, %c0 : index"
    bodies = (
        [parity, fill("%one"), WRITE_OUT],
        [parity, "scf.if %even {", fill("%one"), "}", WRITE_OUT],
    )

    def verdict(old="", new=""):
        return verify_pair(*(function_of(body).replace(old, new) for body in bodies))["verdict"]

    assert verdict() == "refuted"
    assert verdict("%n: index", "%n: index {tt.divisibility = 16 : i32}") == "proved"
    assert verdict(parity, f"{parity}\nllvm.intr.assume %even : i1") == "proved"


def test_a_change_outside_the_bodies_is_not_proved(verify_pair):
    plain = function_of([READ_IN, WRITE_OUT])
    marked = plain.replace("i1) {", 'i1) attributes {mix_mode = "aiv"} {')
    assert verify_pair(plain, marked)["verdict"] == "unknown"
    loose = "%buffer = memref.alloc() : memref<8xi32>\n%one = arith.constant 1 : i32\n"
    texts = (
        f"module {{\n{loose}{first}\n{second}\n}}"
        for first, second in permutations([fill("%one"), foreign()])
    )
    assert verify_pair(*texts)["verdict"] == "unknown"


def through_tensor(flags, source="%buffer", name="%t", how="writable"):
    types = "(tensor<8xi32>, memref<8xi32>) -> ()"
    return (
        f"{name} = bufferization.to_tensor {source} {flags} : memref<8xi32>\n"
        f"bufferization.materialize_in_destination {name} in {how} %b : {types}"
    )


BOTH = "restrict writable"
SET_FIRST = "memref.store %one, %buffer[%c0] : memref<8xi32>"


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ([through_tensor("restrict")], [through_tensor(BOTH)], "proved"),
        ([through_tensor(BOTH, "%a")], [through_tensor("restrict", "%a")], "proved"),
        ([through_tensor("restrict", "%a")], [through_tensor(BOTH, "%a")], "unknown"),
        ([through_tensor(BOTH)], [through_tensor("writable")], "unknown"),
        ([through_tensor("restrict"), WRITE_OUT], [through_tensor(BOTH), WRITE_OUT], "unknown"),
        ([through_tensor(BOTH)], ["%u = bufferization.to_tensor %buffer restrict : memref<8xi32>", through_tensor(BOTH)], "unknown"),
        ([loop(SET_FIRST, through_tensor("restrict"))], [loop(SET_FIRST, through_tensor(BOTH))], "unknown"),
        ([loop(READ_IN, through_tensor("restrict"))], [loop(READ_IN, through_tensor(BOTH))], "proved"),
        ([through_tensor(BOTH)], [through_tensor(BOTH, how=BOTH)], "unknown"),
    ],
    ids=[
        "its only reader may write a buffer",
        "an argument is no longer written",
        "an argument may be written",
        "restrict is dropped",
        "a buffer that is read again may be written",
        "a buffer has two tensors",
        "the next iteration needs a buffer that may be written",
        "the next iteration fills it again",
        "a store gains restrict",
    ],
)  # fmt: skip
def test_the_flags_of_a_tensor_are_promises(verify_pair, old, new, verdict):
    texts = (function_of([READ_IN, *body]) for body in (old, new))
    assert verify_pair(*texts)["verdict"] == verdict


@pytest.mark.parametrize(
    "view",
    [
        "%v = bufferization.to_buffer %t : tensor<8xi32> to memref<8xi32>",
        '%v = "bufferization.to_buffer"(%t) : (tensor<8xi32>) -> memref<8xi32>',
    ],
)
def test_the_buffer_of_a_snapshot_may_be_the_one_that_it_was_taken_of(verify_pair, view):
    def function(*ends):
        snapshot = f"%t = bufferization.to_tensor %buffer {BOTH} : memref<8xi32>"
        keep = f"%kept = memref.alloc() : memref<8xi32>\n{READ_IN.replace('%buffer', '%kept')}"
        return function_of([READ_IN, keep, snapshot, view, fill("%one", "%v"), *ends])

    before = function(WRITE_OUT)
    assert verify_pair(before, function(SELECT, WRITE_OUT))["verdict"] == "proved"
    wrong = function(WRITE_OUT.replace("%buffer", "%kept"))
    assert verify_pair(before, wrong)["verdict"] == "unknown"


def test_a_loop_writes_a_view_whose_op_is_not_known(verify_pair):
    view = "%v = x.view %a : memref<8xi32> to memref<8xi32>"
    before = function_of([view, loop(fill("%one", "%v"))])
    for value, verdict in (("%one", "proved"), ("%two", "unknown")):
        after = function_of([view, SELECT, loop(fill(value, "%v"))])
        assert verify_pair(before, after)["verdict"] == verdict
