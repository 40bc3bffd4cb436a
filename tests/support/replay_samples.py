"""Small functions to replay, written without their boilerplate."""

import re

from verifier.core.findings import Finding
from verifier.grammar import parse_modules
from verifier.ops.functions import parameters_of
from verifier.ops.meanings.on_tensors import may_reorder
from verifier.replay.arguments import KernelInput, prepare, smallest_access
from verifier.replay.interpreter import ConcreteRun
from verifier.replay.search import find_witness
from verifier.replay.terms import ReplayTerms

ALIASES = """
#one = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [1], order = [0]}>
#two = #ttg.blocked<{sizePerThread = [2], threadsPerWarp = [32], warpsPerCTA = [1], order = [0]}>
#shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>
#smem = #ttg.shared_memory
"""


def module(arguments, body, more="", target=None):
    """`[4xf32]` stands for `tensor<4xf32>`, `*f32` for a pointer and `{4xf32}` for a buffer."""
    if "tt.return" not in body:
        body += "\ntt.return"
    attributes = f'attributes {{ttg.target = "{target}"}} ' if target else ""
    text = f"module {attributes}{{\ntt.func @f({arguments}) {{\n{body}\n}}\n{more}\n}}"
    text = re.sub(r"\[(\d+x[^\]]*)\]", r"tensor<\1>", text)
    text = re.sub(r"\{(\d+x[^}]*)\}", r"!ttg.memdesc<\1, #shared, #smem, mutable>", text)
    return parse_modules(ALIASES + re.sub(r"\*(\w+)", r"!tt.ptr<\1>", text))[0]


def lanes(name, base, size, element, encoding=""):
    """`%name` points to the first `size` elements of `base`."""
    numbers, pointers = f"[{size}xi32{encoding}]", f"[{size}x*{element}{encoding}]"
    return f"""
      %{name}_i = tt.make_range {{start = 0 : i32, end = {size} : i32}} : {numbers}
      %{name}_b = tt.splat {base} : *{element} -> {pointers}
      %{name} = tt.addptr %{name}_b, %{name}_i : {pointers}, {numbers}
    """


def run_on(program, given):
    function = next(iter(program.functions.values()))
    arguments, memory = prepare(parameters_of(function), given, smallest_access(program), True)
    run = ConcreteRun(program, memory, given.grid)
    run.start(function, arguments)
    return run


def evaluate(arguments, body, *numbers, more=""):
    """The returned values as lists, with "poison" and "unknown" for such elements."""
    given = KernelInput(
        tuple(tuple(n) if isinstance(n, list) else (n,) for n in numbers), {}, (0, 0, 0), (1, 1, 1)
    )
    results = []
    for result in run_on(module(arguments, body, more), given).returned:
        data, poison, doubt = result.planes()
        shown = data.astype(object)
        shown[doubt == float("inf")], shown[poison] = "unknown", "poison"
        results.append(shown.tolist())
    return results


def witness(arguments, before, after, free=True, **terms):
    old, new = module(arguments, before), module(arguments, after)
    orders = {op: op for op in old.ops if free and may_reorder(op.form)}
    return find_witness(old, new, ReplayTerms(free_orders=orders, **{"is_thorough": False} | terms))


def output(found):
    assert isinstance(found, Finding), found
    return tuple(found.counterexample["output"].values())


def none(found):
    assert isinstance(found, str), found
    return found


def reason(found):
    """What is undefined in the after."""
    assert isinstance(found, Finding), found
    return found.counterexample["undefined"]
