"""The reshape theorem, and that its model of a blocked layout is the real one."""

import random
from math import prod

import pytest

from verifier.encodings import encoding_of, layout_of, reshape_rule
from verifier.encodings.gf2 import log2
from verifier.encodings.inference import boxes_of, infer_reshape
from verifier.grammar import parse_type
from verifier.tools.hunt.generators.shapes import factors, shape_of
from verifier.tools.hunt.generators.ttgir.layouts import blocked, distributed, tensor
from verifier.tools.theorems import reshape_blocked, reshape_hints

SMALL = ("prove", "reshape", "--bound", "rank=2", "--bound", "bits=4")


def test_the_model_of_blocked_has_the_real_bases():
    rng = random.Random(6)
    for _ in range(300):
        rank = rng.randint(1, 4)
        type_ = parse_type(tensor(shape_of(rng, rank), blocked(rng, rank)[0]))
        if (encoding := encoding_of(type_.encoding)).cga:
            continue
        logs = list(map(log2, type_.shape))
        modelled = zip(
            *(reshape_blocked.basis_bits(logs, boxes_of(encoding), n) for n in range(14)),
            strict=True,
        )
        for bits, (_, bases) in zip(modelled, layout_of(type_).inputs, strict=False):
            assert list(bits) == [basis.bit_length() - 1 for basis in (bases + (0,) * 14)[:14]]


def test_forward_and_then_backward_gives_the_same_layout():
    rng = random.Random(7)
    for source in (parse_type(distributed(rng).tensor) for _ in range(300)):
        shape = tuple(factors(rng, prod(source.shape), rng.randint(1, 4)))
        result = source.replace(shape=shape, encoding=infer_reshape(source, shape))
        back = source.replace(encoding=infer_reshape(result, source.shape))
        assert layout_of(result).distinct.inputs == layout_of(source).distinct.inputs
        assert layout_of(back).distinct is layout_of(source).distinct


def test_the_theorem_holds_and_each_variant_has_a_refuted_example(layoutcheck, verify, tmp_path):
    assert layoutcheck(*SMALL, "--emit", tmp_path).exit_code == 0
    rules = {path.stem: verify(path)["findings"][0]["rule"] for path in tmp_path.glob("*.ttgir")}
    assert rules == {
        "reshape-equal-counts": "reshape-moves-element",
        "reshape-redundant-bits": "reshape-moves-element",
        "reshape-rank-1-slice": "illegal-encoding",
    }


@pytest.mark.parametrize(
    ("module", "name", "fault"),
    [
        (reshape_blocked, "stays_blocked", lambda *_: True),
        (reshape_hints, "reduced", lambda pair, pivot: pair),
        (reshape_rule, "drops_unit_dim", lambda shape, new, dim: shape[dim] == shape[dim]),
    ],
)
def test_a_fault_in_the_rule_breaks_the_theorem(layoutcheck, monkeypatch, module, name, fault):
    monkeypatch.setattr(module, name, fault)
    assert layoutcheck(*SMALL).exit_code == 1
