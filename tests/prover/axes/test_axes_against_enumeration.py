"""Each decision on a random kernel agrees with a model of that kernel in plain Python."""

from collections import Counter
from itertools import product

from index_programs import IndexProgram

from verifier.core.assumptions import Assumptions
from verifier.core.solver import Solver
from verifier.encodings import layout_of
from verifier.grammar import parse_modules
from verifier.prover.axes.analysis import AxisAnalysis

INPUTS = list(product((-32, 16, 48, 2**31 - 16), (-4, 4, 8, 20), (0, 1, 2**28)))


def checked_verdict(seed):
    program = IndexProgram(seed)
    (module,) = parse_modules(program.text)
    load = next(op for op in module.ops if op.name == "tt.load")
    analysis = AxisAnalysis(module, Solver(300_000), Assumptions())
    decision = analysis.vector_access(load, layout_of(load.operands[0].type), 4)
    if decision.verdict == "proved":
        assert not any(program.is_wrong(*each) for each in INPUTS), (seed, program.text)
    elif decision.verdict == "refuted":
        given = decision.witness.as_json()["inputs"]
        inputs = given["%a"], given["%b"], given["program id x"]
        assert program.is_wrong(*inputs), (seed, decision, program.text)
    return decision.verdict


def test_proofs_hold_on_every_input_and_witnesses_fail_in_the_model():
    verdicts = Counter(map(checked_verdict, range(40)))
    assert verdicts["proved"] >= 4
    assert verdicts["refuted"] >= 20
    assert verdicts["unknown"] <= 8
