"""Another solver reads what `--emit-smt` writes, and agrees with Z3."""

import re

import pytest
from value_samples import REWRITES, kernel

cvc5 = pytest.importorskip("cvc5")


def answer_of(path):
    solver = cvc5.Solver(cvc5.TermManager())
    parser = cvc5.InputParser(solver)
    parser.setFileInput(cvc5.InputLanguage.SMT_LIB_2_6, str(path))
    printed = ""
    while not (command := parser.nextCommand()).isNull():
        printed += command.invoke(solver, parser.getSymbolManager())
    return printed.strip()


def test_cvc5_agrees_on_each_obligation(verify, verify_pair, corpus, tmp_path):
    verify("--emit-smt", tmp_path, corpus / "views", corpus / "descriptors")
    for name in ("masks", "divisibility"):
        verify_pair(*map(kernel, REWRITES[name][:2]), "--emit-smt", tmp_path)
    before, after = (corpus / f"concat/loop-sum-ok.{side}.mlir" for side in ("before", "after"))
    verify("--emit-smt", tmp_path, "--before", before, "--after", after)

    scripts = {path: path.read_text() for path in tmp_path.iterdir()}
    stated = {path: re.search(r":status (\w+)", text)[1] for path, text in scripts.items()}
    assert set(stated.values()) == {"sat", "unsat"}
    assert any("bvsdiv" in text for text in scripts.values())
    assert {path: answer_of(path) for path in scripts} == stated


def test_cvc5_checks_the_obligations_of_certificates(verify_pair, corpus, tmp_path):
    names = ("views", "loop-arguments", "carried-pointer", "masks", "undefined-lanes")
    pairs = [map(kernel, REWRITES[name][:2]) for name in names]
    merge = (corpus / f"concat/loop-sum-ok.{side}.mlir" for side in ("before", "after"))
    for pair in (*pairs, [path.read_text() for path in merge]):
        report = verify_pair(*pair, "--certify", "--emit-smt", tmp_path)
        assert report["passes"][0]["certified"]
    files = list(tmp_path.glob("certificate-*.smt2"))
    assert len(files) >= 5
    assert all(":status unsat" in path.read_text() for path in files)
    assert {answer_of(path) for path in files} == {"unsat"}
