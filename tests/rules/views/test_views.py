"""The view rules against an enumeration of every location, and what they say of a fault."""

import random
from itertools import product
from math import prod

import pytest
import z3

from verifier.encodings import full_spelling, gf2, layout_of, reorder_map
from verifier.encodings.builders import linear_encoding
from verifier.encodings.layout import flatten, unflatten
from verifier.grammar import parse_modules, parse_type
from verifier.tools.hunt.generators.shapes import factors, shape_of
from verifier.tools.hunt.generators.ttgir.layouts import linear, tensor

OPS = ["reshape", "reorder", "trans", "split", "join", "cat", "fp4", "broadcast"]


def module(op, source, result, attributes=""):
    name = {"reorder": "tt.reshape", "fp4": "ttg.fp4_to_fp"}.get(op, f"tt.{op}")
    attributes = "allow_reorder" if op == "reorder" else attributes
    results, operands = (
        "%a, %b" if op == "split" else "%a",
        "%x, %x" if op in ("join", "cat") else "%x",
    )
    return f"tt.func @f(%x: {source}) {{\n  {results} = {name} {operands} {attributes} : {source} -> {result}\n  tt.return\n}}\n"


def view_findings(report):
    return [f for f in report["findings"] if f["rule"].endswith("-moves-element")]


def threads(type_text):
    """For each thread, the elements in its distinct registers."""
    layout = layout_of(parse_type(type_text)).distinct
    places = product(*(range(layout.count(name)) for name in ("lane", "warp", "block")))
    return {
        at: [
            layout.element_at(dict(zip(layout.bases, (r, *at), strict=True)))
            for r in range(layout.count("register"))
        ]
        for at in places
    }


class Case:
    """A random op whose result layout is a valid one, in two cases of three with a random change."""

    def __init__(self, rng, op):
        rank = rng.randint(1, 3)
        self.op, self.order, self.axis = op, rng.sample(range(rank), rank), rng.randrange(rank)
        old = shape_of(rng, rank, 6)
        self.old, self.new = old, self._new_shape(rng, old)
        self.attributes = {
            "trans": f"{{order = array<i32: {', '.join(map(str, self.order))}>}}",
            "fp4": f"{{axis = {self.axis} : i32}}",
        }.get(op, "")
        if op == "broadcast":
            self.old, self.new = [rng.choice([1, size]) for size in old], old
        self.source = tensor(
            self.old, linear(rng, rank, old, rng.random() < 0.3 and op != "broadcast")[0]
        )
        self.result = tensor(
            self.new, full_spelling(linear_encoding(self._changed(rng, self._valid_layout())))
        )
        if op == "split":
            self.source, self.result = self.result, self.source
        self.text = module(op, self.source, self.result, self.attributes)

    def _new_shape(self, rng, old):
        if self.op in ("reshape", "reorder", "cat"):
            return factors(rng, prod(old) << (self.op == "cat"), rng.randint(1, 3))
        if self.op == "trans":
            return [old[dim] for dim in self.order]
        if self.op == "fp4":
            return [size << (dim == self.axis) for dim, size in enumerate(old)]
        return [*old, 2]

    def _valid_layout(self):
        source = parse_type(self.source)
        if self.op in ("reshape", "reorder"):
            return layout_of(source).distinct.reshaped(tuple(self.new))
        encoding = source.encoding
        if self.op != "broadcast":
            result = source.replace(shape=tuple(self.new))
            text = module(self.op.replace("split", "join"), source, result, self.attributes)
            form = parse_modules(text)[0].ops[-2].form
            encoding = form.spec.view(form).result_encoding(source, result.shape)
        return layout_of(source.replace(shape=tuple(self.new), encoding=encoding)).distinct

    def _changed(self, rng, layout):
        matrix = list(layout.matrix)
        registers, change = len(layout.bases["register"]), rng.randrange(3)
        a, b = rng.sample(
            range(registers if registers > 1 and rng.random() < 0.3 else len(matrix)), 2
        )
        if change == 1:
            matrix[a], matrix[b] = matrix[b], matrix[a]
        elif change == 2:
            matrix[a] ^= matrix[b]
        for name, bases in layout.inputs:
            layout = layout.with_bases(name, tuple(matrix.pop(0) for _ in bases))
        return layout

    def is_valid(self):
        source, result = threads(self.source), threads(self.result)
        rows = [(source[at], result[at]) for at in source]
        if self.op == "broadcast":
            columns = list(zip(*(held for held, _ in rows), strict=True))
            wanted = zip(
                *(
                    [tuple(x % n for x, n in zip(e, self.old, strict=True)) for e in row]
                    for _, row in rows
                ),
                strict=True,
            )
            return all(column in columns for column in wanted)
        if self.op in ("join", "split"):
            rows = [row[::-1] for row in rows] if self.op == "split" else rows
            return any(all(whole == _paired(half, bit) for half, whole in rows) for bit in range(8))
        if self.op in ("reorder", "cat"):
            rows = [
                ([(n, e) for n in range(1 + (self.op == "cat")) for e in held], row)
                for held, row in rows
            ]
            pairs = {pair for held, row in rows for pair in zip(held, row, strict=False)}
            return len(rows[0][0]) == len(rows[0][1]) and len(pairs) == prod(self.new)
        return all(row == [made for e in held for made in self._made_from(e)] for held, row in rows)

    def _made_from(self, element):
        if self.op == "reshape":
            return [unflatten(flatten(element, self.old), self.new)]
        if self.op == "trans":
            return [tuple(element[dim] for dim in self.order)]
        return [
            tuple(2 * x + n if dim == self.axis else x for dim, x in enumerate(element))
            for n in (0, 1)
        ]


def _paired(half, bit):
    runs = [half[start : start + (1 << bit)] for start in range(0, len(half), 1 << bit)]
    return [(*element, n) for run in runs for n in (0, 1) for element in run]


@pytest.mark.parametrize("op", OPS)
def test_verdicts_witnesses_and_fixes_agree_with_enumeration(verify_text, op):
    rng, verdicts = random.Random(op), set()
    for case in (Case(rng, op) for _ in range(40)):
        findings = view_findings(verify_text(case.text, "--solve-all-views"))
        faults = [f for f in findings if f["counterexample"]["kind"] != "spelling"]
        verdicts.add(case.is_valid())
        assert case.is_valid() == (not faults), case.text
        for fault in faults:
            for place in fault["counterexample"]["places"]:
                held = threads(getattr(case, place["side"]))[
                    place["lane"], place["warp"], place["block"]
                ]
                assert list(held[place["register"]]) == place["element"]
            if fix := fault["help"].partition("give the result the encoding ")[2]:
                fixed = module(
                    op, case.source, tensor(parse_type(case.result).shape, fix), case.attributes
                )
                assert not view_findings(verify_text(fixed))
    assert verdicts == {True, False}


@pytest.mark.parametrize("op", ["reorder", "cat"])
def test_the_reorder_map_follows_the_registers(op):
    rng = random.Random(5)
    for case in (Case(rng, op) for _ in range(40)):
        order = reorder_map(parse_type(case.source), parse_type(case.result))
        assert (order is not None) == case.is_valid()
        source = threads(case.source)
        for at, row in threads(case.result).items() if order else ():
            held = [flatten(element, case.old) for element in source[at]]
            held += [index + prod(case.old) for index in held] * (op == "cat")
            assert [gf2.apply(order, flatten(element, case.new)) for element in row] == held


@pytest.mark.parametrize(
    "name",
    [
        "reshape-flatten",
        "reorder-copies",
        "trans",
        "split-warp-basis",
        "join",
        "cat-copies",
        "broadcast",
        "reduce",
        "fp4",
    ],
)
@pytest.mark.parametrize(("twin", "answer"), [("ok", z3.unsat), ("bad", z3.sat)])
def test_emitted_obligations_can_fail(verify, corpus, tmp_path, name, twin, answer):
    verify("--emit-smt", tmp_path, corpus / f"views/{name}-{twin}.ttgir")
    (script,) = tmp_path.glob("*-moves-element-*.smt2")
    solver = z3.Solver()
    solver.from_file(str(script))
    assert solver.check() == answer


def test_a_refuted_reshape_names_an_element_and_offers_the_inferred_encoding(verify, corpus):
    (finding,) = verify(corpus / "views/reshape-flatten-bad.ttgir")["findings"]
    places = [
        (p["side"], p["element"], p["lane"], p["register"])
        for p in finding["counterexample"]["places"]
    ]
    assert places == [("source", [0, 1], 1, 0), ("result", [1], 0, 1)]
    assert finding["help"].endswith(
        "#ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [1], order = [0]}>"
    )


@pytest.mark.parametrize(
    ("op", "attributes", "source", "result"),
    [
        ("reshape", "", "4x4xf32", "16xi32"),
        ("trans", "{order = array<i32: 0, 0>}", "4x4xf32", "4x4xf32"),
        ("trans", "{order = 3}", "4x4xf32", "4x4xf32"),
        ("trans", "{order = array<i32: 1, 0>}", "2x4xf32", "2x4xf32"),
        ("split", "", "4x4xf32", "4xf32"),
        ("join", "", "4xf32", "2x4xf32"),
        ("cat", "", "4xf32", "4xf32"),
        ("expand_dims", "", "4xf32", "4x1xf32"),
        ("expand_dims", "{axis = -1 : i32}", "4xf32", "4x1xf32"),
        ("broadcast", "", "2x1xf32", "4x4xf32"),
        ("fp4", "{axis = 0 : i32}", "4x4xi8", "4x8xf16"),
    ],
)
def test_types_that_do_not_fit_are_refuted(verify_text, op, attributes, source, result):
    report = verify_text(module(op, f"tensor<{source}>", f"tensor<{result}>", attributes))
    assert "view-shape" in [finding["rule"] for finding in report["findings"]]


@pytest.mark.parametrize("encoding", ["", ", #gluon.auto_encoding"])
def test_no_layout_rule_applies_before_layouts_are_assigned(verify_text, encoding):
    report = verify_text(
        module("reshape", f"tensor<4x4xf32{encoding}>", f"tensor<16xf32{encoding}>")
    )
    assert report["verdict"] == "proved"
    assert "reshape-moves-element" not in report["proved"]


def test_a_layout_that_misses_elements_is_not_proved(verify_text):
    clipped = "#ttg.generic_linear<{register = [], lane = [[0], [0], [0], [0], [2]], warp = [[3]], block = []}>"
    (finding,) = view_findings(verify_text(module("reshape", *[tensor([2], clipped)] * 2)))
    assert finding["verdict"] == "unknown"


def test_a_reshape_as_triton_37_infers_it_is_proved_under_that_assumption(verify_text):
    parent = "#ttg.nvidia_mma<{versionMajor = 2, versionMinor = 0, warpsPerCTA = [1, 1], instrShape = [8, 8]}>"
    source = tensor([16, 16], f"#ttg.dot_op<{{opIdx = 0, parent = {parent}, kWidth = 2}}>")
    flat = "#ttg.linear<{register = [[1], [128], [8]], lane = [[2], [4], [16], [32], [64]], warp = [], block = []}>"
    report = verify_text(module("reshape", source, tensor([256], flat)))
    assert report["verdict"] == "proved"
    assert "Triton 3.7 or older" in report["remarks"][0]["message"]


@pytest.mark.parametrize("shape", [[24], [4, 8]])
def test_a_view_that_is_skipped_for_an_illegal_type_is_still_refuted(verify_text, shape):
    row = (
        "#ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [1], order = [0]}>"
    )
    assert verify_text(module("reshape", *[tensor(shape, row)] * 2))["verdict"] == "refuted"
