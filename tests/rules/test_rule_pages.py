"""`layoutcheck rules`."""

from report_samples import RULE

from verifier.reports.rule_pages import claim, pages


def test_every_rule_is_listed_with_a_claim(layoutcheck):
    listed = layoutcheck("rules").stdout.splitlines()
    names = [line for line in listed if line and not line.startswith(" ")]
    assert sorted(names) == sorted(["Rules:", "Problems:", *pages()])
    assert all(claim(page).endswith(".") for page in pages().values())


def test_a_page_is_the_same_text_as_in_the_manual(layoutcheck):
    page = layoutcheck("rules", RULE).stdout
    assert page.startswith(f"## {RULE}\n\n")
    assert page in layoutcheck("rules", "--format", "markdown").stdout


def test_a_misspelt_name_gets_a_suggestion(layoutcheck):
    result = layoutcheck("rules", "reshape-move-element")
    assert (result.exit_code, result.stdout) == (2, "")
    assert f"did you mean {RULE}?" in result.stderr
