"""Cost classes and the slice rule against the real compiler, on seeded random inputs."""

import json
import os
import random
from collections import Counter

import pytest
from conversions import (
    dealt,
    legacy_encoding,
    linear,
    lowered_class,
    module,
    random_conversion,
    run_triton,
)
from remat_programs import random_program

from verifier.encodings import layout_of
from verifier.encodings.inference import infer_reshape
from verifier.grammar import parse_attribute, parse_modules, parse_type
from verifier.tools.explain.clones import needs_of
from verifier.tools.hunt.generators.shapes import factors

CASES = int(os.environ.get("LAYOUTCHECK_ORACLE_CASES", "300"))


@pytest.fixture
def explained(layoutcheck):
    def run(modules):
        result = layoutcheck("explain", "-f", "json", "-", stdin="// -----\n".join(modules))
        return json.loads(result.stdout)["modules"]

    return run


def test_cost_classes_are_those_of_the_lowering(triton_python, explained):
    rng = random.Random(1)
    modules = [random_conversion(rng) for _ in range(CASES)]
    seen = set()
    for text, ours, llvm in zip(
        modules, explained(modules), run_triton(triton_python, "lower", modules), strict=True
    ):
        assert ours["conversions"][0]["cost"] == lowered_class(llvm), text
        seen.add(lowered_class(llvm))
    assert len(seen) == 5


def tensor_ops(text):
    ops = parse_modules(text)[0].ops
    return [(op.name, v.type) for op in ops for v in op.results if hasattr(v.type, "shape")]


def registers(text):
    return sum(layout_of(type_).count("register") for _, type_ in tensor_ops(text))


def op_counts(text):
    return Counter(name for name, _ in tensor_ops(text) if name != "ttg.convert_layout")


def test_slices_are_accepted_and_assigned_as_by_the_pass(triton_python, explained):
    rng = random.Random(2)
    # A load is an anchor, a second conversion has a slice of its own, and an if becomes a select.
    programs = [
        random_program(rng, ("load", "conversion", "splat", "if")) for _ in range(2 * CASES)
    ]
    plain = [program._replace(target=None).text() for program in programs]
    cleaned = run_triton(triton_python, "remove", plain)
    assert "refused" not in cleaned
    programs = [
        p for p, a, b in zip(programs, plain, cleaned, strict=True) if op_counts(a) == op_counts(b)
    ]
    modules = [program.text() for program in programs]
    outputs, seen = run_triton(triton_python, "remove", modules), Counter()
    for program, text, ours, output in zip(
        programs, modules, explained(modules), outputs, strict=True
    ):
        removal = ours["conversions"][0]["rematerialisation"]
        seen[removal["status"]] += 1
        is_kept = "convert_layout" in output
        if removal["status"] != "removable":
            # Triton records nothing at a histogram, and is right when both operands move alike.
            assert is_kept or any(step["op"] == "tt.histogram" for step in removal["steps"]), text
            continue
        layouts = {
            row["value"]: parse_attribute(ours["encodings"][row["encoding"]]["text"])
            for row in removal["assignment"]
            if row["action"] != "keep"
        }
        rewritten = program.rematerialised(layouts).text()
        if is_kept:  # only the cost model may object
            duplicates = any(row["action"] == "duplicate" for row in removal["assignment"])
            assert duplicates or registers(rewritten) > registers(
                program._replace(target=None).text()
            ), text
        elif program.lines[program.root].template.kind != "reordering reshape":  # folded instead
            # With the conversion gone, the pass may fold a few more ops away.
            assert Counter(tensor_ops(output)) <= Counter(tensor_ops(rewritten)), text
    assert min(seen[status] for status in ("removable", "conflict", "blocked")) > 0


def random_encoding(rng, shape, counts):
    kind = rng.randrange(4)
    if kind == 0:
        return linear(
            dealt(
                rng,
                [1 << bit for bit in range(sum(size.bit_length() - 1 for size in shape))],
                counts,
            ),
            shape,
        )
    if kind == 1:
        return f"#ttg.slice<{{dim = {len(shape)}, parent = {legacy_encoding(rng, len(shape) + 1, counts)}}}>"
    return legacy_encoding(rng, len(shape), counts)


def random_view(rng):
    """The text of an op on %x and %y, and the shapes of its source and result."""
    shape = [2 * size for size in factors(rng, 1 << rng.randint(2, 7), rng.randint(1, 3))]
    order = rng.sample(range(len(shape)), len(shape))
    views = [
        ("%r = tt.join %x, %y", shape, [*shape, 2]),
        ("%r, %other = tt.split %x", [*shape, 2], shape),
        (
            f"%r = tt.trans %x {{order = array<i32: {str(order)[1:-1]}>}}",
            shape,
            [shape[d] for d in order],
        ),
    ]
    return rng.choice(views[: 2 + (order != sorted(order))])


def test_backward_encodings_are_spelt_as_by_the_pass(triton_python):
    rng, cases = random.Random(3), []
    while len(cases) < CASES:
        op, source_shape, shape = random_view(rng)
        counts = {"lane": 5, "warp": rng.randint(0, 2), "block": rng.choice([0, 0, 1])}
        sizes, source_sizes = (
            "".join(f"{size}x" for size in each) for each in (shape, source_shape)
        )
        old, new = (
            parse_type(f"tensor<{sizes}i32, {random_encoding(rng, tuple(shape), counts)}>")
            for _ in range(2)
        )
        bare = module(
            f"%x = ub.poison : tensor<{source_sizes}i32>\n%y = ub.poison : tensor<{source_sizes}i32>\n{op} : tensor<{source_sizes}i32> -> tensor<{sizes}i32>"
        )
        form = parse_modules(bare)[0].ops[-2].form
        before, after = needs_of(form, old), needs_of(form, new)
        if before.refusal or old is new or "dot_op" in str(new) or "nvidia_mma" in str(old):
            continue
        source = form.operand_types[0].replace(encoding=before.inputs[0])
        flat = source.replace(shape=(source.size,), encoding=infer_reshape(source, (source.size,)))
        body = f"""
    %range = tt.make_range {{start = 0 : i32, end = {flat.size} : i32}} : {flat}
    %x = tt.reshape %range : {flat} -> {source}
    %y = arith.constant dense<2> : {source}
    {op} : {source} -> {old}
    %c = ttg.convert_layout %r : {old} -> {new}
    tt.print "c" {{hex = false, isSigned = array<i32: 1>}} : %c : {new}"""
        cases.append(
            (module(body, 32, 1 << counts["warp"], 1 << counts["block"]), form.name, after)
        )
    outputs = run_triton(triton_python, "remove", [text for text, _, _ in cases])
    for (text, name, needs), output in zip(cases, outputs, strict=True):
        assert output not in ("refused", "invalid", "dies"), text
        assert ("convert_layout" in output) == bool(needs.refusal), text
        (view,) = (op for op in parse_modules(output)[0].ops if op.name == name)
        assert needs.refusal or view.operands[0].type.encoding is needs.inputs[0], text


@pytest.fixture(scope="module")
def counterexamples(layoutcheck, tmp_path_factory):
    folder = tmp_path_factory.mktemp("counterexamples")
    assert layoutcheck("prove", "remat", "--emit", folder).exit_code == 0
    return lambda variant: [(folder / f"remat-{variant}.before.ttgir").read_text()]


def test_z3s_counterexample_breaks_the_pass_before_pr_9953_only(
    triton371_python, triton380_python, counterexamples
):
    before = counterexamples("before-pr-9953")
    assert run_triton(triton371_python, "remove", before) == ["invalid"]
    assert "tt.func" in run_triton(triton380_python, "remove", before)[0]


def test_z3s_histogram_still_breaks_the_pass(triton_python, counterexamples):
    assert run_triton(triton_python, "remove", counterexamples("masked-histogram")) == ["invalid"]
