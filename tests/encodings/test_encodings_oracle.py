"""Layouts, view rules and reshape inference against the real compiler, on seeded random types."""

import os
import random
from math import prod

from layout_oracle import ask_triton

from verifier.encodings import encoding_of, full_spelling, layout_of
from verifier.encodings.inference import infer_reshape
from verifier.grammar import parse_type
from verifier.tools.hunt.generators.shapes import factors, shape_of
from verifier.tools.hunt.generators.ttgir.layouts import Draw, blocked, distributed, shared, tensor

CASES = int(os.environ.get("LAYOUTCHECK_ORACLE_CASES", "300"))


def bases_of(text):
    bases = layout_of(parse_type(text)).coordinate_bases()
    return {name: list(map(list, vectors)) for name, vectors in bases.items()}


def test_bases_are_tritons(triton_python):
    rng = random.Random(1)
    draws = [(draw.tensor, draw) for draw in (distributed(rng) for _ in range(CASES))]
    # Triton's Python side cannot hand over a generic_linear; the reshapes below cover those.
    draws = [(text, draw) for text, draw in draws if "generic" not in text]
    draws += [shared(rng) for _ in range(CASES // 4)]
    questions = [{"type": text, "shape": draw.shape, "sizes": draw.sizes} for text, draw in draws]
    for (text, _), answer in zip(draws, ask_triton(triton_python, questions), strict=True):
        assert bases_of(text) == answer, text


def default_source(rng):
    """One that has Triton's default encoding, which random parameters seldom hit."""
    size, warps, ctas = 1 << rng.randint(2, 12), 1 << rng.randint(0, 3), rng.choice([1, 1, 2, 4])
    cga = f", CGALayout = {[[1], [2]][: ctas // 2]}" if ctas > 1 else ""
    flat = f"#ttg.blocked<{{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [{warps}], order = [0]{cga}}}>"
    shape = factors(rng, size, rng.randint(1, 4))
    inferred = infer_reshape(parse_type(tensor([size], flat)), tuple(shape))
    return Draw(shape, full_spelling(inferred), [32, warps, ctas])


def blocked_source(rng):
    rank = rng.randint(1, 4)
    return Draw(shape_of(rng, rank), *blocked(rng, rank))


def new_shape(rng, shape):
    """Often one that only adds, drops, merges or splits a dimension, as kernels do."""
    dim = rng.randrange(len(shape))
    return rng.choice(
        [
            factors(rng, prod(shape), rng.randint(1, 4)),
            [*shape[:dim], 1, *shape[dim:]],
            [*shape[:dim], prod(shape[dim : dim + 2]), *shape[dim + 2 :]],
            [*shape[:dim], *factors(rng, shape[dim], 2), *shape[dim + 1 :]],
        ]
    )


def test_inferred_reshapes_are_tritons(triton_python):
    rng = random.Random(2)
    kinds = [distributed, distributed, blocked_source, default_source]
    sources = [rng.choice(kinds)(rng) for _ in range(CASES)]
    questions = [
        {"type": draw.tensor, "sizes": draw.sizes, "reshape": new_shape(rng, draw.shape)}
        for draw in sources
    ]
    accepted = []
    for question, answer in zip(questions, ask_triton(triton_python, questions), strict=True):
        source, theirs = parse_type(question["type"]), parse_type(answer)
        ours = theirs.replace(encoding=infer_reshape(source, theirs.shape))
        assert layout_of(ours) is layout_of(theirs), question
        assert encoding_of(ours.encoding) is encoding_of(theirs.encoding), question
        text = tensor(ours.shape, full_spelling(ours.encoding))
        accepted.append(question | {"op": f"%y = tt.reshape %x : {question['type']} -> {text}"})
    assert all(ask_triton(triton_python, accepted))
