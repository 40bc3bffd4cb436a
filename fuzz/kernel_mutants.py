"""Plants one small fault at a time in the kernel, and lists those that its tests do not notice.

python fuzz/kernel_mutants.py [--share FRACTION] [--seed N] [NAME...]

A NAME keeps the functions whose `file.function` starts with it, and `--share` tries a random part
of the mutants. Each mutant runs in a fork of one pytest session, and only under the tests that call
the function which it changes.
"""

import argparse
import ast
import gc
import os
import pickle
import resource
import signal
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path
from random import Random
from types import CodeType, FunctionType

import pytest
import z3  # noqa: F401  (before the forks, so that no mutant has to load it)
from _pytest.runner import runtestprotocol

from verifier.prover.kernel import integers  # noqa: F401

ROOT = Path(__file__).resolve().parent.parent
TESTS = [ROOT / "tests/prover/kernel", "--ignore-glob=*boundary.py"]
KERNEL = (
    "theorems logic induction poison frames solving integers bitvectors ring sums algebra patterns"
    " inequalities loop_bounds"
)
# Each file with the functions to mutate; None for all. Those outside the kernel make premises.
TARGETS = {
    **{f"kernel/{name}.py": None for name in KERNEL.split()},
    "symbolic/tensors.py": {"_grid"},
    "symbolic/loops.py": {"trips_of", "counter_at", "is_running"},
    "symbolic/functions.py": {"_divisibility"},
}
CPU_SECONDS, MOST_BYTES = 5, 2 << 30
OPERATORS = {
    ast.Lt: ast.LtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.GtE,
    ast.GtE: ast.Gt,
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.LShift: ast.RShift,
    ast.RShift: ast.LShift,
}
NAMES = {"all": "any", "any": "all", "Refines": "Equals", "TRUE": "FALSE", "FALSE": "TRUE"}


def replacements(node):
    """What may stand in the place of a node."""
    match node:
        case ast.Expr(value=ast.Call()) | ast.AugAssign() | ast.Raise():
            yield ast.Pass()
        case ast.BoolOp(op=op, values=values):
            for n in range(len(values)):
                rest = values[:n] + values[n + 1 :]
                yield ast.BoolOp(op, rest) if rest[1:] else rest[0]
        case ast.IfExp(body=body, orelse=orelse):
            yield from (body, orelse)
        case ast.If(test=test, body=body, orelse=orelse) if ":=" not in ast.unparse(test):
            yield ast.If(ast.Constant(True), body, orelse)
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            yield operand
        case ast.Compare(left=left, ops=ops, comparators=rest):
            for n, op in enumerate(ops):
                if other := OPERATORS.get(type(op)):
                    yield ast.Compare(left, [*ops[:n], other(), *ops[n + 1 :]], rest)
        case ast.BinOp(left=left, op=op, right=right) if type(op) in OPERATORS:
            yield ast.BinOp(left, OPERATORS[type(op)](), right)
        case ast.Constant(value=int(value)):
            yield ast.Constant(not value if isinstance(value, bool) else value + 1)
        case ast.Name(id=name, ctx=ast.Load()) if name in NAMES:
            yield ast.Name(NAMES[name], ast.Load())


def mutations(parent):
    """Changes the tree in place, yields the old node and the new one, and changes it back."""
    for field, value in ast.iter_fields(parent):
        if field in ("annotation", "returns", "decorator_list", "defaults"):
            continue
        nodes = value if isinstance(value, list) else [value]
        for n, node in enumerate(nodes):
            if not isinstance(node, ast.AST) or isinstance(node, ast.Assert):
                continue
            for new in [*replacements(node), node]:
                nodes[n] = ast.copy_location(new, node) if hasattr(node, "lineno") else new
                setattr(parent, field, nodes if nodes is value else new)
                if new is not node:
                    yield node, new
            yield from mutations(node)


def functions_in(path, names):
    """Each function, with a module that has it alone, within its class if it has one."""
    for top in ast.parse(path.read_text()).body:
        for node in top.body if isinstance(top, ast.ClassDef) else [top]:
            if isinstance(node, ast.FunctionDef) and (names is None or node.name in names):
                alone = ast.parse("from __future__ import annotations\nclass Owner: pass")
                alone.body[1].body = [node]
                yield node, alone


def code_of(module, path):
    code = compile(ast.fix_missing_locations(module), str(path), "exec")
    for _ in ("class", "function"):
        code = next(each for each in code.co_consts if isinstance(each, CodeType))
    return code


def in_fork(work, *arguments):
    """What `work` returns, or None if it crashes or does not end."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            os.write(writer, pickle.dumps(work(*arguments)))
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader, "rb") as pipe:
        answer = pipe.read()
    os.waitpid(child, 0)
    return pickle.loads(answer) if answer else None


def passes(test):
    return not any(report.failed for report in runtestprotocol(test, log=False))


def calls_of(test):
    """How long a test takes, and the functions that it calls."""
    called, start = set(), time.process_time()
    sys.settrace(lambda frame, *_: called.add(frame.f_code))
    assert passes(test)
    sys.settrace(None)
    places = {(code.co_filename, code.co_firstlineno) for code in called}
    return time.process_time() - start, {place for place in places if "prover" in place[0]}


def killer(function, code, tests):
    """The place of the first test that fails, or their number if none does."""
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
    function.__code__ = code
    return next((n for n, test in enumerate(tests) if not passes(test)), len(tests))


class Mutator:
    """A plugin that runs the collected tests on each mutant."""

    def __init__(self, prefixes, share, seed):
        self.share, self.random = share, Random(seed)
        self.prefixes, self.counts = tuple(prefixes) or ("",), defaultdict(Counter)

    def pytest_runtest_makereport(self, item, call):
        """Spares the time that pytest takes to print a traceback."""
        outcome = "failed" if call.excinfo else "passed"
        return pytest.TestReport(item.nodeid, item.location, {}, outcome, None, call.when)

    def pytest_runtestloop(self, session):
        calls = {test: in_fork(calls_of, test) for test in session.items}
        if failing := [test.nodeid for test, found in calls.items() if found is None]:
            pytest.exit(f"{failing[0]} fails with no mutant")
        functions = {
            (each.__code__.co_filename, each.__code__.co_firstlineno): each
            for each in gc.get_objects()
            if isinstance(each, FunctionType) and "<" not in each.__qualname__
        }
        gc.freeze()
        quickest_first = sorted(calls, key=lambda test: calls[test][0])
        for name, only in TARGETS.items():
            path = ROOT / "verifier/prover" / name
            for node, module in functions_in(path, only):
                if f"{path.stem}.{node.name}".startswith(self.prefixes):
                    place = str(path), min(x.lineno for x in (node, *node.decorator_list))
                    tests = [test for test in quickest_first if place in calls[test][1]]
                    self.try_mutants(path, node, module, functions[place], tests)
        return True

    def try_mutants(self, path, node, module, function, tests):
        for old, new in mutations(node):
            if self.random.random() >= self.share:
                continue
            found = in_fork(killer, function, code_of(module, path), tests)
            self.counts[path.stem].update(mutants=1, survivors=found == len(tests))
            if found == len(tests):
                was, now = (ast.unparse(each).splitlines()[0] for each in (old, new))
                print(f"{path.name}:{old.lineno}:{old.col_offset}: {was}  ->  {now}", flush=True)
            elif found:
                tests.insert(0, tests.pop(found))  # it may well notice the next one too


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("prefixes", nargs="*", metavar="NAME")
    parser.add_argument("--share", type=float, default=1)
    parser.add_argument("--seed", type=int, default=0)
    mutator = Mutator(**vars(parser.parse_args()))
    status = pytest.main([*map(str, TESTS), "-q", "--capture=no"], [mutator])
    for file, count in (*mutator.counts.items(), ("all", sum(mutator.counts.values(), Counter()))):
        print(f"{file}: {count['survivors']} of {count['mutants']} mutants survive")
    sys.exit(status)
