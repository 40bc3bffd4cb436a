"""Loops, branches and unknown ops on memrefs: wrong rewrites beside their nearest right twins."""

import random
from itertools import pairwise, product

import pytest
from memref_programs import BUFFER, HEAD, PART, TILE, random_pair

from verifier.core.solver import Solver
from verifier.grammar import parse_modules
from verifier.prover.memref_refinement import MemrefAttempt
from verifier.prover.symbolic.memref_run import MemrefReading
from verifier.prover.symbolic.state import NotModelledError
from verifier.replay.stops import UndefinedError
from verifier.rules.concat.inputs import ReplayInput
from verifier.rules.concat.witness import FILLINGS, replay


def loop(*body, bound="%n"):
    return "\n".join([f"scf.for %i = %c0 to {bound} step %c1 {{", *body, "}"])


def while_loop(*body, bound="%n"):
    return f"""%w = scf.while (%j = %c0) : (index) -> index {{
%again = arith.cmpi slt, %j, {bound} : index
scf.condition(%again) %j : index
}} do {{
^bb0(%i: index):
{chr(10).join(body)}
%next = arith.addi %i, %c1 : index
scf.yield %next : index
}}"""


def when(*body, test="slt, %c0, %m"):
    return "\n".join([f"%flag = arith.cmpi {test} : index", "scf.if %flag {", *body, "}"])


def view(size):
    return f"%view = memref.subview %q[0] [{size}] [1] : {BUFFER} to {PART}"


def fill(value, buffer="%q"):
    return f"linalg.fill ins({value} : i32) outs({buffer} : {BUFFER})"


def summed(last_padding, bound="%n"):
    """A carried tensor, whose element 3 gains `last_padding` in each iteration."""
    return f"""%step = tensor.insert {last_padding} into %t[%c3] : {TILE}
%sum = scf.for %k = %c0 to {bound} step %c1 iter_args(%so_far = %t) -> ({TILE}) {{
%more = arith.addi %so_far, %step : {TILE}
scf.yield %more : {TILE}
}}"""


def leaking(last_padding):
    """As `summed`, but element 3 reaches element 0 an iteration later."""
    moved = (
        f"%l = tensor.extract %so_far[%c3] : {TILE}\n%r = tensor.insert %l into %more[%c0] : {TILE}"
    )
    return summed(last_padding).replace("scf.yield %more", f"{moved}\nscf.yield %r")


def stored(at):
    return f"%x = tensor.extract %sum[{at}] : {TILE}\nmemref.store %x, %b[{at}] : {BUFFER}"


def touch(operand, type_):
    return f'"x.touch"({operand}) : ({type_}) -> ()'


def repeated(*body):
    """`affine.for` is not modelled, and prints no terminator."""
    return "\n".join(["affine.for %k = 0 to 4 {", *body, "}"])


def handed_on(alloc):
    return f"%r = memref.{alloc} : {BUFFER}\n{touch('%r', BUFFER)}"


def shifted(buffer, is_direct):
    """Moves three elements up by one, in one copy or through a second buffer."""
    low, high = (f"memref<3xi32, strided<[1], offset: {n}>>" for n in (0, 1))
    stops = [("%low", low), *[("%via", "memref<3xi32>")] * (not is_direct), ("%high", high)]
    return "\n".join(
        [
            f"%low = memref.subview {buffer}[0] [3] [1] : {BUFFER} to {low}",
            f"%high = memref.subview {buffer}[1] [3] [1] : {BUFFER} to {high}",
            "%via = memref.alloc() : memref<3xi32>",
            *(f"memref.copy {a}, {b} : {s} to {t}" for (a, s), (b, t) in pairwise(stops)),
        ]
    )


IN = f"memref.copy %a, %q : {BUFFER} to {BUFFER}"
PEEK = f"%x = memref.load %a[%c0] : {BUFFER}\nmemref.store %x, %b[%c1] : {BUFFER}"
ALIGNED = "{alignment = 64 : i64}"
OUT = f"memref.copy %q, %b : {BUFFER} to {BUFFER}"
UNWRITTEN = f"%u = memref.load %q[%c0] : {BUFFER}\n%v = arith.index_cast %u : i32 to index"
DEAD = "%dead = arith.addi %n, %m : index"
SMALL = "%low = arith.minsi %m, %c1 : index"
FEW = "%few = arith.minsi %m, %c3 : index"
# Each has a before, an after that refines it, and an after that does not.
CASES = {
    "a store moves into an unknown loop": ([repeated(fill("%one", "%a")), PEEK], [repeated(fill("%one", "%a")), PEEK, DEAD], [repeated(fill("%one", "%a"), PEEK)]),
    "a buffer that is handed on moves to the stack": ([handed_on("alloc()")], [handed_on("alloc()"), DEAD], [handed_on("alloca()")]),
    "it loses its alignment": ([handed_on(f"alloc() {ALIGNED}")], [handed_on(f"alloc() {ALIGNED}"), DEAD], [handed_on("alloc()")]),
    "a load gains an alignment": ([PEEK], [PEEK, DEAD], [PEEK.replace(" :", f" {ALIGNED} :", 1), DEAD]),
    "a copy overlaps itself": ([shifted("%a", False)], [shifted("%a", False), DEAD], [shifted("%a", True)]),
    "it does so in a private buffer": ([IN, shifted("%q", False), OUT], [IN, shifted("%q", False), OUT, DEAD], [IN, shifted("%q", True), OUT]),
    "a copy joins two arguments that may overlap": ([IN, OUT], [IN, OUT, DEAD], [OUT.replace("%q", "%a")]),
    "a copy between arguments promises only that they are apart": ([OUT.replace("%q", "%a")], [OUT.replace("%q", "%a"), DEAD], [OUT.replace("%q", "%a"), OUT.replace("%q", "%b")]),
    "a loop that may not run promises nothing": ([loop(view("%m"))], [loop(view("%m"), DEAD)], [view("%m"), loop()]),
    "nor does a while loop": ([while_loop(view("%m"))], [while_loop(view("%m"), DEAD)], [view("%m"), while_loop()]),
    "a promise ends with its loop's bound": ([loop(view("%i"))], [loop(view("%i"), DEAD)], [loop(view("%i"), bound="%m")]),
    "and with a while loop's": ([while_loop(view("%i"))], [while_loop(view("%i"), DEAD)], [while_loop(view("%i"), bound="%m")]),
    "the value at a while loop's end is not promised": ([while_loop(view("%i"))], [while_loop(view("%i")), DEAD], [while_loop(view("%i")), view("%w").replace("%view", "%last")]),
    "a longer loop stores more": ([loop(fill("%one", "%b"))], [loop(fill("%one", "%b"), DEAD)], [loop(fill("%one", "%b"), bound="%m")]),
    "a store in a loop rests on the loop's promise": ([loop(view("%m"), fill("%one"), OUT)], [loop(view("%m"), fill("%two"), when(fill("%one"), test="sle, %c0, %m"), OUT)], [loop(view("%m"), fill("%two"), when(fill("%one")), OUT)]),
    "a carried tensor differs where it is not read": ([summed("%one"), stored("%c0")], [summed("%two"), stored("%c0")], [summed("%two"), stored("%c3")]),
    "it differs where it is read": ([summed("%one"), stored("%c3")], [summed("%one"), stored("%c3"), DEAD], [summed("%two"), stored("%c3")]),
    "it is summed more often": ([summed("%one"), stored("%c0")], [summed("%two"), stored("%c0")], [summed("%two", "%m"), stored("%c0")]),
    "the difference moves to another element": ([leaking("%one"), stored("%c0"), stored("%c1").replace("%x", "%y")], [leaking("%one"), stored("%c0"), stored("%c1").replace("%x", "%y"), DEAD], [leaking("%two"), stored("%c0"), stored("%c1").replace("%x", "%y")]),
    "the difference moves elsewhere": ([leaking("%one"), stored("%c1")], [leaking("%two"), stored("%c1")], [leaking("%two"), stored("%c0")]),
    "a later loop reads the first elements": ([FEW, summed("%one"), loop(stored("%i"), bound="%few")], [FEW, summed("%two"), loop(stored("%i"), bound="%few")], [FEW, summed("%two", "%m"), loop(stored("%i"), bound="%few")]),
    "a later loop reads them all": ([summed("%one"), loop(stored("%i"), bound="%m")], [summed("%one"), loop(stored("%i"), DEAD, bound="%m")], [summed("%two"), loop(stored("%i"), bound="%m")]),
    "a carried buffer is equal only inside its branch": ([fill("%one"), when(loop(fill("%two"))), OUT], [fill("%one"), when(loop(fill("%two"), DEAD)), OUT], [fill("%one"), loop(fill("%two")), OUT]),
    "a branch on poison": ([UNWRITTEN], [UNWRITTEN, DEAD], [UNWRITTEN, when(test="slt, %v, %m")]),
    "a bound that is poison": ([UNWRITTEN], [UNWRITTEN, DEAD], [UNWRITTEN, loop(bound="%v")]),
    "a while loop that may not end": ([], [DEAD], [while_loop().replace("addi %i, %c1", "addi %i, %c0")]),
    "a step that may be zero": ([loop()], [loop(DEAD)], [loop().replace("step %c1", "step %m")]),
    "an unknown op's operand is equal under its guard": ([SMALL, when(touch("%low", "index"))], [when(touch("%c1", "index"))], [when(touch("%c0", "index"))]),
    "an unknown op leaves its branch": ([when(touch("%n", "index"))], [when(touch("%n", "index"), DEAD)], [when(), touch("%n", "index")]),
    "an unknown op sees all of a tensor": ([summed("%one"), touch("%sum", TILE)], [summed("%one"), DEAD, touch("%sum", TILE)], [summed("%two"), touch("%sum", TILE)]),
    "a store that never happens": ([], [when(fill("%one", "%b"), test="slt, %m, %m")], [when(fill("%one", "%b"), test="sle, %m, %m")]),
    "a store of poison": ([fill("%one"), OUT], [fill("%one"), DEAD, OUT], [UNWRITTEN, "%z = arith.subi %u, %u : i32", "%y = arith.addi %z, %one : i32", fill("%y"), OUT]),
}  # fmt: skip


def function_of(body):
    return "\n".join([HEAD, *body, "return", "}"])


@pytest.mark.parametrize("case", CASES)
def test_only_the_right_twin_is_proved(verify_pair, case):
    before, right, wrong = map(function_of, CASES[case])
    report = verify_pair(before, right, "--certify")
    assert report["verdict"] == "proved"
    assert [run for run in report["passes"] if not run.get("certified", True)] == []
    assert verify_pair(before, wrong)["verdict"] in ("refuted", "unknown")


def test_a_long_chain_of_stores_is_followed(verify_pair):
    stores = [OUT, fill("%two", "%a")] * 300
    before, after = ([first, fill("%one"), *stores] for first in (fill("%two"), ""))
    after[1] = f"%view = memref.subview %q[0] [%c3] [1] : {BUFFER} to {PART}\n{fill('%one')}"
    after[1] += f"\nlinalg.fill ins(%one : i32) outs(%view : {PART})"
    after[1] += (
        f"\n%x = memref.load %q[%c3] : {BUFFER}\n%y = arith.maxsi %x, %one : i32\n{fill('%y')}"
    )
    assert verify_pair(function_of(before), function_of(after))["verdict"] == "proved"


def differs_somewhere(before, after):
    buffer = [4, 0, 0, 1]
    for n, m in product((-1, 0, 1, 2, 3, 5), repeat=2):
        try:
            if replay(
                before, after, "f", ReplayInput([buffer, buffer, [n], [m]], {}, ()), FILLINGS[0]
            ):
                return True
        except UndefinedError:
            continue
    return False


def is_proved_rightly(seed):
    texts = random_pair(random.Random(seed))
    modules = [module for text in texts for module in parse_modules(text)]
    try:
        is_proved = not MemrefAttempt(*modules, "f", Solver(), MemrefReading()).failures
    except NotModelledError:
        return False
    assert not (is_proved and differs_somewhere(*modules)), "\n".join(texts)
    return is_proved


def test_no_proof_of_a_random_edit_is_contradicted_by_a_replay():
    assert 10 <= sum(map(is_proved_rightly, range(40))) <= 30


def test_a_loop_that_only_the_after_runs_is_refuted(verify_pair):
    after = loop(fill("%one", "%b")).replace("%c0 to %n", "%m to %c0")
    assert verify_pair(function_of([]), function_of([after]))["verdict"] == "refuted"


def test_a_loop_that_may_not_end_is_named_in_a_whole_sentence():
    loops = while_loop(), while_loop().replace("addi %i, %c1", "addi %i, %m")
    modules = [module for each in loops for module in parse_modules(function_of([each]))]
    reasons = [
        each.reason for each in MemrefAttempt(*modules, "f", Solver(), MemrefReading()).failures
    ]
    assert "this scf.while could not be shown to end" in reasons
