"""Every case in corpus/ gives the verdict on its first line: `// expect: refuted RULE`."""

import pytest
from project import ROOT

CORPUS = ROOT / "corpus"
CASES = sorted(
    path
    for path in CORPUS.rglob("*")
    if path.suffix in (".ttgir", ".mlir", ".log") and ".before." not in path.name
)


@pytest.mark.parametrize("case", CASES, ids=lambda path: str(path.relative_to(CORPUS)))
def test_case_gives_its_expected_verdict(verify, case):
    verdict, *rule = case.read_text().partition("\n")[0].removeprefix("// expect:").split()
    if ".after." in case.name:
        before = case.with_name(case.name.replace(".after.", ".before."))
        report = verify("--before", before, "--after", case)
    else:
        report = verify(case)
    assert report["verdict"] == verdict
    assert set(rule) <= {f["rule"] for f in report["findings"] if f["verdict"] == verdict}
