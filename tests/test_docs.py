"""The manual is current, its links resolve, and its commands print what it shows."""

import json
import re
import runpy
import shlex

import pytest
from project import ROOT
from report_samples import BAD_LOG

DOCS = ROOT / "docs"
PAGES = sorted([*ROOT.glob("*.md"), *DOCS.rglob("*.md")])
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def links(page):
    """The file and the anchor of each relative link."""
    for target in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page.resolve(), anchor


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_generated_parts_are_current():
    pages = runpy.run_path(str(DOCS / "generate.py"))["current_pages"]()
    stale = [page.name for page, text in pages.items() if page.read_text("utf-8") != text]
    assert stale == [], "run: python docs/generate.py"


@each_page
def test_links_and_anchors_resolve(page):
    broken = [
        (path, anchor)
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    linked = {path for path, _ in links(ROOT / "README.md")}
    assert [page for page in DOCS.rglob("*.md") if page.resolve() not in linked] == []


@each_page
def test_the_source_files_that_a_page_names_exist(page):
    named = re.findall(r"`((?:verifier|tests|benchmarks|fuzz)/[\w./]*)`", prose(page))
    assert [path for path in named if not (ROOT / path).exists()] == []


def test_the_pages_that_the_source_names_exist():
    sources = [*ROOT.glob("verifier/**/*.py"), *ROOT.glob("benchmarks/*.py")]
    named = {
        name for s in sources for name in re.findall(r"docs/[\w/-]+\.md", s.read_text("utf-8"))
    }
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []


def transcripts():
    for page in PAGES:
        for block in re.findall(r"```console\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
            for entry in block.replace("\\\n", "").split("$ layoutcheck ")[1:]:
                command, *shown = entry.splitlines()
                yield pytest.param(command, shown, id=page.stem)


@pytest.mark.parametrize(("command", "shown"), list(transcripts()))
def test_a_command_prints_the_lines_that_are_shown(layoutcheck, monkeypatch, command, shown):
    monkeypatch.chdir(ROOT)
    result = layoutcheck(*shlex.split(command), env={"COLUMNS": None, "FORCE_COLOR": None})
    assert result.exit_code in (0, 1), result.output
    # A page leaves lines out, but keeps their order and changes none.
    printed = iter(result.stdout.splitlines())
    missing = [line for line in shown if line.strip() != "..." and line not in printed]
    assert missing == [], result.stdout


def test_every_json_field_is_described(layoutcheck):
    report = json.loads(layoutcheck("verify", "--format", "json", "-", stdin=BAD_LOG).stdout)
    fields = {*report, *report["findings"][0], *report["passes"][0]}
    page = prose(DOCS / "reference" / "formats.md")
    assert [field for field in fields if f"`{field}`" not in page] == []
