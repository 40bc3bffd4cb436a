"""Random kernels get the verdicts that a simulation of each warp and each word gives them."""

import itertools
import random
import re
from collections import Counter

import pytest
from buffer_programs import ALLOCATE, MEMBAR, allocate, kernel, load, log, store

WORDS = 512
PER_THREAD = {"one": 1, "two": 2, "four": 4}


def statements(rng, depth=0):
    found = []
    for _ in range(rng.randint(1, 4) + 3 * (not depth)):
        kind = rng.choices(
            ("store", "load", "barrier", "for", "if"), (3, 3, 3, depth < 1, depth < 2)
        )[0]
        if kind in ("for", "if"):
            found.append((kind, statements(rng, depth + 1)))
        else:
            found.append((kind, rng.choice("abr"), rng.choice(list(PER_THREAD)), rng.randrange(3)))
    return found


def written(program, names, counter="%c0"):
    for kind, *parts in program:
        if kind in ("for", "if"):
            yield "scf.if %flag {" if kind == "if" else "scf.for %i = %c0 to %n step %c1 : i32 {"
            yield from written(parts[0], names, "%i" if kind == "for" else counter)
            yield "}"
        elif kind == "barrier":
            yield "ttg.barrier local"
        else:
            (buffer, tensor, ahead), name = parts, f"%v{next(names)}"
            if buffer == "r":
                yield f"{name}j = arith.addi {counter}, %c{ahead} : i32"
                yield f"{name}k = arith.remsi {name}j, %c3 : i32"
                yield f"{name}s = ttg.memdesc_index %r[{name}k] : RING -> ROW"
            view = f"{name}s" if buffer == "r" else f"%{buffer}"
            yield store(tensor, view) if kind == "store" else load(name, view, tensor)


def executed(program, trips, flag, counter=0):
    for kind, *parts in program:
        if kind == "for":
            for trip in range(trips):
                yield from executed(parts[0], trips, flag, trip)
        elif kind == "if":
            yield from executed(parts[0] * flag, trips, flag, counter)
        else:
            buffer, tensor, ahead = parts
            yield kind, buffer, tensor, (counter + ahead) % 3 * WORDS * (buffer == "r")


def faults(program, starts):
    """The rules that some input breaks. One word in 32 stands for the rest, which its warp has too."""
    found = set()
    for trips, flag in itertools.product((0, 1, 2, 3, 4, 5), (0, 1)):
        touched, owners, stored = {}, {}, set()
        for kind, buffer, tensor, slot in executed(program, trips, flag):
            if kind == "barrier":
                touched.clear()
                continue
            for element in range(0, WORDS, 32):
                word, warp = (
                    starts[buffer] + slot + element,
                    element // PER_THREAD[tensor] // 32 % 4,
                )
                earlier = touched.setdefault(word, set())
                if any(other != warp and "store" in (kind, what) for other, what in earlier):
                    found.add("shared-memory-race")
                earlier.add((warp, kind))
                if kind == "store":
                    owners[word] = buffer
                    stored.add((buffer, word))
                elif (buffer, word) in stored and owners[word] != buffer:
                    found.add("buffers-overlap")
    return found


@pytest.mark.parametrize(
    ("rule", "name"), [("shared-memory-race", MEMBAR), ("buffers-overlap", ALLOCATE)]
)
def test_a_fault_is_refuted_and_nothing_else_is(verify_text, rule, name):
    outcomes = []
    for seed in range(60):
        rng = random.Random(seed)
        program, starts = statements(rng), {buffer: rng.randrange(2) * WORDS for buffer in "abr"}
        made = [allocate(f"%{b}", 4 * starts[b], "RING" if b == "r" else "ROW") for b in starts]
        module = kernel("\n".join([*made, *written(program, itertools.count())]))
        report = verify_text(log(name, module), "--rule", rule)
        outcomes.append(rule in faults(program, starts))
        assert (report["verdict"] == "refuted") == outcomes[-1], module
    assert 2 < sum(outcomes) < 58


def races(program, starts, trips, flag, ignores_barriers=False):
    """The pairs of steps that race on this input."""
    found, touched = set(), {}
    for step in executed(program, trips, flag):
        kind, buffer, tensor, slot = step
        if kind == "barrier":
            touched = touched if ignores_barriers else {}
            continue
        for element in range(0, WORDS, 32):
            warp = element // PER_THREAD[tensor] // 32 % 4
            earlier = touched.setdefault(starts[buffer] + slot + element, set())
            found |= {
                (x, step) for other, x in earlier if other != warp and "store" in (kind, x[0])
            }
            earlier.add((warp, step))
    return found


def rewritten(rng, program):
    """The program with one statement moved, doubled, guarded or given another layout."""
    program = list(program)
    kind, *parts = program[at := rng.randrange(len(program))]
    how = rng.randrange(6)
    if kind in ("for", "if") and how > 1:
        program[at] = kind, rewritten(rng, parts[0])
    elif how == 5:
        program.insert(at, ("barrier", "a", "one", 0))
    elif how == 4:
        program[at] = kind, parts[0], rng.choice(list(PER_THREAD)), parts[2]
    elif how == 3:
        program[at] = "if", [program[at]]
    else:
        moved = program[at] if how == 2 else program.pop(at)
        program.insert(rng.randint(0, len(program)), moved)
    return program


def on_one_buffer(program, buffer, is_fenced):
    """The program with all its accesses on `buffer`, and perhaps a barrier after each."""
    for kind, *parts in program:
        if kind in ("for", "if"):
            yield kind, list(on_one_buffer(parts[0], buffer, is_fenced))
        else:
            yield kind, buffer, *parts[1:]
            yield from [("barrier", "a", "one", 0)] * (is_fenced and kind != "barrier")


@pytest.mark.parametrize("is_placed", [False, True])
def test_no_rewrite_that_loses_an_order_is_proved(verify_pair, is_placed):
    starts, outcomes = {"a": 0, "b": WORDS, "r": 2 * WORDS}, Counter()

    def module(program):
        made = [allocate(f"%{b}", 4 * starts[b], "RING" if b == "r" else "ROW") for b in starts]
        made = made if is_placed else [re.sub(r"{.*}", "", line) for line in made]
        arguments = "%both = arith.select %flag, %n, %c0 : i32"
        return kernel("\n".join([*made, arguments, *written(program, itertools.count())]))

    def loses_order(before, after):
        for inputs in itertools.product(range(5), (0, 1)):
            new = races(after, starts, *inputs) - races(before, starts, *inputs)
            if new and (is_placed or new & races(before, starts, *inputs, ignores_barriers=True)):
                return True
        return False

    for seed in range(30):
        rng = random.Random(seed)
        before = list(on_one_buffer(statements(rng), rng.choice("aar"), seed % 3 > 0))
        before = statements(rng) if seed % 6 == 0 else before
        # Most rewrites are harmless, so every other seed looks for one that is not.
        tried = [rewritten(rng, rewritten(rng, before)) for _ in range(1 + seed % 2 * 7)]
        after = next((each for each in tried if loses_order(before, each)), tried[0])
        is_lost = loses_order(before, after)
        report = verify_pair(module(before), module(after))
        is_refuted = any(
            (f["rule"], f["verdict"]) == ("ordering-lost", "refuted") for f in report["findings"]
        )
        assert not (is_lost and report["verdict"] == "proved"), seed
        assert not is_refuted or "shared-memory-race" in faults(after, starts), seed
        outcomes.update(lost=is_lost, proved=report["verdict"] == "proved", refuted=is_refuted)
    assert min(outcomes.values()) > 2, outcomes
