"""Problems are listed apart from the rules, and are named as rules are."""

import json

from tiny_logs import dump

from verifier.driver.problems import all_pages, problem_pages
from verifier.rules.registry import PAGES

CUT_LOG = dump("Before", "cse", 1) + dump("Before", "tritongpu-coalesce", 1)


def test_no_problem_is_a_rule():
    assert len(all_pages()) == len(PAGES) + len(problem_pages())
    assert "interrupted" in problem_pages()


def test_problems_have_a_heading_of_their_own(layoutcheck):
    for options, heading in [((), "\nProblems:\n"), (("-f", "markdown"), "\n## Problems\n")]:
        rules, problems = layoutcheck("rules", *options).stdout.split(heading)
        assert "worker-died" in problems
        assert "worker-died" not in rules
        assert "value-changed" in rules


def test_a_problem_has_a_page(layoutcheck):
    assert layoutcheck("rules", "output-missing").stdout.startswith("## output-missing\n\nA log")
    sarif = json.loads(layoutcheck("verify", "--format", "sarif", "-", stdin=CUT_LOG).stdout)
    (described,) = sarif["runs"][0]["tool"]["driver"]["rules"]
    assert described["help"]["text"] == problem_pages()["output-missing"]


def test_a_problem_can_be_skipped(verify_text):
    assert [f["rule"] for f in verify_text(CUT_LOG)["findings"]] == ["output-missing"]
    assert verify_text(CUT_LOG, "--skip-rule", "output-missing")["findings"] == []
