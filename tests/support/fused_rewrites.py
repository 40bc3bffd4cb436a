"""Wrong fusions of a small nest, and wrong uses of `no-index-overflow` on what is no bound.

An entry is a pass, its input, a wrong output and a right one, as in `scheduled_rewrites`.
"""

from scheduled_rewrites import MARK, PIPELINER, module, when

FUSER = "tritongpu-fuse-nested-loops"
_COUNT = "%old = tt.atomic_rmw add, relaxed, gpu, %flag, %c1 : (!tt.ptr<i32>, i32) -> i32"
_LOAD = "%x = tt.load %flag : !tt.ptr<i32>"


def _loop(counter, upper, *lines):
    return "\n".join([f"scf.for {counter} = %c0 to {upper} step %c1 : i32 {{", *lines, "}"])


def _nest(first=MARK, rounds="%n", length="%c4"):
    return _loop("%i", rounds, first, _loop("%j", length, _COUNT), MARK)


def _fused(first=MARK, rounds="%n", length="%c4", top="", is_summed=False):
    """`top` opens the body, above the first stage."""
    summed = (
        f"scf.for %r = %c0 to {rounds} step %c1 iter_args(%sum = %c0) -> (i32) : i32 {{\n"
        f"%longer = arith.addi %sum, {length} : i32\nscf.yield %longer : i32\n}}"
    )
    return f"""\
%trips = {summed if is_summed else f"arith.muli {rounds}, {length} : i32"}
%last = arith.subi {length}, %c1 : i32
%phase = scf.for %k = %c0 to %trips step %c1 iter_args(%t = %c0) -> (i32) : i32 {{
{top}
%starts = arith.cmpi eq, %t, %c0 : i32
{when("%starts", first)}
%always = arith.constant true
{when("%always", _COUNT)}
%ends = arith.cmpi eq, %t, %last : i32
{when("%ends", MARK)}
%up = arith.addi %t, %c1 : i32
%next = arith.select %ends, %c0, %up : i32
scf.yield %next : i32
}}"""


def _dividing():
    test = f"{_LOAD}\n%is_set = arith.cmpi ne, %x, %c0 : i32"
    first = 'tt.assert %is_set, "set" : i1\n%q = arith.divui %c4, %x : i32'
    early = _fused(first, top="%early = arith.divui %t, %x : i32")
    return FUSER, *(module(test, loop) for loop in (_nest(first), early, _fused(first)))


def _overflowing(**shape):
    """%long is at least 2^30, so four times that always wraps. The right output is not fused."""
    long = "%big = arith.constant 1073741824 : i32\n%long = arith.maxsi %n, %big : i32"
    nest = _nest(rounds=shape["rounds"], length=shape["length"])
    idle = "%idle = arith.addi %n, %n : i32"
    return FUSER, module(long, nest), module(long, _fused(**shape)), module(long, nest, idle)


def _negative():
    """The nest has no round, while four times its negative bound always wraps."""
    bound = "%big = arith.constant 1073741824 : i32\n%few = arith.minsi %n, %c4 : i32\n%low = arith.subi %few, %big : i32"
    nest, idle = _nest(rounds="%low"), "%idle = arith.addi %n, %n : i32"
    return FUSER, *(module(bound, *x) for x in ([nest], [_fused(rounds="%low")], [nest, idle]))


def _in_bytes(loops):
    numbers = [f"%b{n} = arith.constant {n} : i8" for n in (0, 1, 4)]
    lines = loops.replace("%n", "%small", 1).splitlines()
    narrow = (x if "tt." in x else x.replace("i32", "i8").replace("%c", "%b") for x in lines)
    return module(*numbers, *narrow)


def _with_end(*lines):
    """Another loop ends at %end, which may be negative though no argument is."""
    start = *lines, _loop("%z", "%end", _COUNT), "%is_negative = arith.cmpi slt, %end, %c0 : i32"
    mark = when("%is_negative", MARK)
    sides = (_nest(), mark), (_fused(),), (_fused(), mark)
    return FUSER, *(module(*start, *side) for side in sides)


def _data(*lines, closing=""):
    """%y is no bound, so `y + 1 > y` may be false."""

    def storing(test):
        return module(
            *lines,
            f"%more = arith.addi %y, %c1 : i32\n%is_more = arith.cmpi {test} : i32",
            "%bit = arith.extui %is_more : i1 to i32\ntt.store %flag, %bit : !tt.ptr<i32>",
            closing,
        )

    return PIPELINER, *map(storing, ("sgt, %more, %y", "eq, %y, %y", "slt, %y, %more"))


_BOUNDED = _loop("%z", "%x", _COUNT)
REWRITES = {
    "a division passes the first stage's assert": _dividing(),
    "the product of the lengths always wraps": _overflowing(rounds="%c4", length="%long"),
    "the product with the rounds always wraps": _overflowing(rounds="%long", length="%c4"),
    "the product with a negative bound always wraps": _negative(),
    "the sum of the lengths always wraps": _overflowing(rounds="%c4", length="%big", is_summed=True),
    "the total wraps in a byte": (
        FUSER, _in_bytes(_nest()), _in_bytes(_fused()), _in_bytes(_nest() + "\n%idle = arith.addi %c1, %c1 : i32"),
    ),
    "an end wraps in a byte": _with_end("%twice = arith.addi %small, %small : i8", "%end = arith.extsi %twice : i8 to i32"),
    "an end wraps by a huge constant": _with_end("%big = arith.constant 2147483647 : i32", "%end = arith.addi %n, %big : i32"),
    "data is loaded from a bound's address": _data(_LOAD, _BOUNDED, MARK, _LOAD.replace("%x", "%y")),
    "data comes from another atomic": _data(_COUNT.replace("%old", "%x"), _BOUNDED, _COUNT.replace("%old", "%y")),
    "data starts as a carried bound does": _data(
        "%r:2 = scf.for %k = %c0 to %n step %c1 iter_args(%x = %c0, %y = %c0) -> (i32, i32) : i32 {",
        _BOUNDED,
        "%word = tt.load %flag : !tt.ptr<i32>\n%hash = arith.xori %y, %word : i32\n%longer = arith.addi %x, %c1 : i32",
        closing="scf.yield %longer, %hash : i32, i32\n}",
    ),
}  # fmt: skip
