"""A function gets the outcome of an earlier one only if a run of its own would give the same."""

import re

import pytest
from protocol_programs import POINTERS, copy_ring, specialised

from verifier.core.caches import forget_cached_results
from verifier.grammar import parse_modules
from verifier.prover.protocol import analysis
from verifier.prover.protocol.fingerprint import Fingerprint

PROGRAMS = {"copies": copy_ring(3, 2, 1), "partitions": specialised(2)}


def read(text):
    (module,) = parse_modules(text)
    (function,) = module.functions.values()
    return module, function


def fingerprint(text):
    module, function = read(text)
    return Fingerprint(module, analysis.skeleton_of(module, function))


def outcome(text):
    """All that a later step takes from the analysis, with ops and buffers by their lines."""
    module, function = read(text)
    if isinstance(found := analysis.analyse(module, function), analysis.Doubt):
        return found.spelt(module)
    sites = {
        (op.line, operand): (x.dropping, x.keeping, x.varies, x.view.allocation.line)
        for (op, operand), x in found.sites.items()
    }
    delays = {op.line: {each.line for each in first} for op, first in found.delays.items()}
    return sites, delays, found.assumptions, found.obstacle and found.obstacle.spelt(module)


def mutants(text):
    """Each has one number, comparison or buffer changed, or one op without a result dropped."""
    changes = (
        (r"(%(?:p\.)?c)[12]\b", r"\g<1>0"),
        (r"(%(?:p\.)?c)0\b", r"\g<1>1"),
        (r"(num = |, )1\b(?= :)", r"\g<1>2"),
        (r"\bsge\b", "sgt"),
        (r", 4096,", ", 2048,"),
        (r"%emptied(?=,)", "%filled"),
        (r"\[%put\]", "[%get]"),
        (r"(?m)^ *ttng\..*$", ""),
    )
    for pattern, new in changes:
        for found in re.finditer(pattern, text):
            if not text[found.end() :].startswith(" = "):
                yield text[: found.start()] + found.expand(new) + text[found.end() :]


@pytest.mark.parametrize("text", PROGRAMS.values(), ids=PROGRAMS)
def test_a_mutant_has_the_same_outcome_after_its_original_as_on_its_own(text):
    faulty = 0
    for mutant in mutants(text):
        analysis._explored.cache_clear()
        alone = outcome(mutant)
        analysis._explored.cache_clear()
        outcome(text)
        assert outcome(mutant) == alone
        faulty += isinstance(alone, str)
    assert faulty > 4


@pytest.mark.parametrize("text", [*PROGRAMS.values(), copy_ring(3, 2, 2)])
def test_other_names_lines_and_arithmetic_share_a_run(text):
    twin = text.replace("%ring", "%stages").replace("arith.addf", "arith.mulf")
    twin = twin.replace("    %zero =", "    %spare = arith.muli %n, %n : i32\n    %zero =")
    assert fingerprint(twin) == fingerprint(text)
    forget_cached_results()
    alone = outcome(twin)
    forget_cached_results()
    assert outcome(text) != alone
    assert outcome(twin) == alone


def test_the_argument_that_an_access_goes_through_is_part_of_the_fingerprint():
    def storing(to):
        spread = f"%in = tt.splat %source : !tt.ptr<f32> -> {POINTERS}"
        return copy_ring(2, 2, 1, between=(f"{spread}\ntt.store {to}, %more : {POINTERS}", ""))

    assert outcome(storing("%out"))[-1] is None
    assert "may overwrite" in outcome(storing("%in"))[-1]


@pytest.mark.parametrize(
    ("old", "new"),
    [('"ttg.num-ctas" = 1', '"ttg.num-ctas" = 2'), ("cuda:90", "hip:gfx1250")],
)
def test_the_cluster_and_the_chip_are_part_of_the_fingerprint(old, new):
    assert fingerprint(specialised().replace(old, new)) != fingerprint(specialised())
