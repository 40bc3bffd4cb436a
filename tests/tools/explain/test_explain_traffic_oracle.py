"""Bank conflicts and Gluon's spellings against the real Gluon, on seeded random inputs."""

import json
import os
import random

import pytest
from gluon_cases import LAYOUTS, ask_gluon, random_staging, random_transpose

CASES = int(os.environ.get("LAYOUTCHECK_ORACLE_CASES", "300")) // 25


@pytest.fixture
def explained(layoutcheck):
    def run(log):
        result = layoutcheck("explain", "-f", "json", "-", stdin=log)
        assert result.exit_code == 0, result.stdout
        return json.loads(result.stdout)["modules"][0]

    return run


def test_bank_conflicts_are_gluons_whether_counted_or_estimated(triton_python, explained):
    rng = random.Random(1)
    cases = [random_staging(rng, ["cuda", 80, 32]) for _ in range(CASES)]
    answers = ask_gluon(triton_python, cases)
    for case, answer in zip(cases, answers, strict=True):
        log = answer["log"]
        unlowered = log[: log.rindex("// -----//", 0, log.index("llvm.func"))]
        for text, basis in ((log, "lowered-code"), (unlowered, "estimate")):
            found = [
                (each["traffic"]["basis"], each["traffic"][each["kind"] + "s"]["ways"])
                for each in explained(text)["accesses"]
            ]
            assert found == [(basis, int(answer["conflicts"]) + 1)] * 2, case
    assert len({answer["conflicts"] for answer in answers}) > 1


@pytest.mark.parametrize(("chip", "unlike"), [("gfx942", "gfx90a"), ("gfx950", "gfx1250")])
def test_what_triton_swizzles_for_a_chip_has_no_conflict_on_that_chip_alone(
    triton_python, explained, chip, unlike
):
    """Gluon's `bank_conflicts` aborts for AMD's targets, but Triton's conversions avoid them."""

    def ways(log):
        traffic = explained(log)["conversions"][0]["traffic"]
        return max((traffic[side] or {"ways": 1})["ways"] for side in ("stores", "loads"))

    rng = random.Random(2)
    cases = [random_transpose(rng, ["hip", chip, 64]) for _ in range(CASES)]
    logs = [answer["log"] for answer in ask_gluon(triton_python, cases)]
    assert [ways(log) for log in logs] == [1] * CASES
    assert any(ways(log.replace(f"hip:{chip}", f"hip:{unlike}")) > 1 for log in logs)


def test_gluons_spellings_mean_what_gluon_makes_of_them(triton_python, layoutcheck):
    answers = ask_gluon(triton_python, [{"layout": text, "shape": s} for text, s in LAYOUTS])
    for (text, shape), answer in zip(LAYOUTS, answers, strict=True):
        sizes = "x".join(map(str, shape))
        element = "i8" if "TensorMemory" in text else "f16"
        types = [answer["type"], *(f"{sizes}x{element} in {s}" for s in (text, answer["repr"]))]
        result = layoutcheck("layout", "--format", "json", "-", stdin="\n".join(types))
        assert result.exit_code == 0, result.stdout
        assert len(set(result.stdout.splitlines())) == 1, text
