"""Each format, read back by a parser of its kind; and the files that --output writes."""

import html
import json
import os
import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from report_samples import (
    BAD,
    BAD_LOG,
    GOOD,
    PASS,
    RULE,
    log,
    module,
    report_full_of,
    report_of_configs,
)

from verifier import api
from verifier.core.findings import Verdict
from verifier.reports.formats import FORMATS, render

AWKWARD = "\n::error::x ##[group] \x1b[2J\x00\udcff ``` <img src=x> ]]> [a](b) @you %0A,{0} \u202e"
awkward_text = st.lists(st.sampled_from([*AWKWARD.split(" "), " ", "\r", "`", "|", "*a*", "_a_"]))
any_text = awkward_text.map("".join) | st.text()


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)
    monkeypatch.chdir(tmp_path)
    for name, text in (("bad one.log", BAD_LOG), ("good.ttgir", GOOD), ("kernel.py", "")):
        Path(name).write_text(text)


@pytest.fixture
def mixed(layoutcheck):
    """The report of a refuted, a proved and a missing input."""

    def run(format):
        result = layoutcheck("verify", "-f", format, "bad one.log", "good.ttgir", "missing.log")
        assert result.exit_code == 1
        return result.stdout

    return run


def test_json_has_the_fixed_fields(mixed):
    report = json.loads(mixed("json"))
    fault, error = report["findings"]
    assert (report["schema"], report["verdict"]) == (2, "refuted")
    fixed = {"rule": RULE, "verdict": "refuted", "file": "bad one.log", "line": 18, "pass": PASS}
    assert fault.items() >= fixed.items()
    assert fault["counterexample"]["places"]
    assert fault["python"] == {"file": "kernel.py", "line": 31, "column": 4}
    assert (error["verdict"], error["pass"], error["counterexample"]) == ("error", None, {})
    assert [(run["name"], run["values"]) for run in report["passes"]] == [(PASS, "refuted")]


def test_sarif_pins_a_result_to_the_kernel_and_keeps_errors_apart(mixed):
    (run,) = json.loads(mixed("sarif"))["runs"]
    (result,) = run["results"]
    assert (result["ruleId"], result["level"]) == (RULE, "error")
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "kernel.py"},
        "region": {"startLine": 31},
    }
    in_log = result["relatedLocations"][0]["physicalLocation"]
    assert in_log["artifactLocation"]["uri"] == "bad%20one.log"
    assert RULE in [rule["id"] for rule in run["tool"]["driver"]["rules"]]
    assert run["invocations"][0]["executionSuccessful"] is True
    assert len(run["invocations"][0]["toolExecutionNotifications"]) == 1


def test_sarif_is_valid(mixed):
    """The schema is OASIS's sarif-schema-2.1.0.json, which is not ours to ship."""
    path = os.environ.get("LAYOUTCHECK_SARIF_SCHEMA") or pytest.skip("no SARIF schema is given")
    jsonschema = pytest.importorskip("jsonschema")
    schema = json.loads(Path(path).read_text())
    for text in (
        mixed("sarif"),
        render(report_full_of(AWKWARD), "sarif"),
        render(api.Report(), "sarif"),
    ):
        jsonschema.validate(json.loads(text), schema)


def test_junit_counts_failures_errors_and_proofs(mixed):
    (suite,) = ElementTree.fromstring(mixed("junit"))
    assert [suite.get(count) for count in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert "tt.reshape" in suite.find("testcase/failure").text
    assert suite.find("testcase[@name='proved']").get("classname") == "good.ttgir"


def test_github_annotates_the_kernel_or_else_the_ir(mixed):
    assert mixed("github").startswith(
        f"::error title=layoutcheck refuted[{RULE}],file=kernel.py,line=31::refuted["
    )
    os.remove("kernel.py")
    first = mixed("github").splitlines()[0]
    assert ",file=bad one.log,line=18::" in first
    assert "%a = tt.reshape %x" in unquote(first)


@pytest.mark.parametrize("format", ["text", "sarif", "junit", "github", "markdown", "html"])
def test_every_format_says_once_which_configs_have_a_fault(format):
    text = render(report_of_configs(), format)
    assert text.count("2 of 3 configs of this kernel have this fault") == 1


def test_what_is_only_unknown_in_some_configs_is_not_called_their_fault():
    report = report_of_configs()
    report.findings[:] = [replace(x, verdict=Verdict.UNKNOWN) for x in report.findings]
    assert "2 of 3 configs of this kernel have this finding" in render(report, "text")


def test_junit_tells_the_configs_of_one_fault_apart():
    (suite,) = ElementTree.fromstring(render(report_of_configs(), "junit"))
    names = [case.get("name") for case in suite.findall("testcase[failure]")]
    assert [re.search(r"BLOCK=\d+", name)[0] for name in names] == ["BLOCK=32", "BLOCK=64"]


def test_markdown_stays_within_the_size_of_a_job_summary():
    report = api.verify_text(BAD)
    text = render(replace(report, findings=report.findings * 1500), "markdown")
    shown = text.count("### refuted")
    assert len(text.encode()) < 2**20
    assert f"{1500 - shown} more findings" in text
    assert "### Proved" in text


@pytest.mark.parametrize("format", FORMATS)
@given(text=any_text)
@example(text=AWKWARD)
def test_no_format_lets_text_steer_a_terminal_or_a_ci_log(format, text):
    output = render(report_full_of(text), format)
    commands = [line for line in output.splitlines() if line.lstrip().startswith("::")]
    assert output.replace("\n", "").isprintable()
    assert "##[" not in output
    assert len(commands) == (3 if format == "github" else 0)
    for command in commands:
        assert re.match(r"::(error|warning) title=[^:,]+(,file=[^:,]*(,line=\d+)?)?::", command)


@given(any_text)
@example(AWKWARD)
def test_text_stays_text_in_json_xml_and_markdown(text):
    report = report_full_of(text)
    assert json.loads(render(report, "json"))["findings"][0]["message"] == text
    tags = {element.tag for element in ElementTree.fromstring(render(report, "junit")).iter()}
    assert tags == {
        "testsuites",
        "testsuite",
        "testcase",
        "failure",
        "error",
        "skipped",
        "system-out",
    }
    tokens = MarkdownIt("commonmark").enable("table").parse(render(report, "markdown"))
    assert sum(token.type == "fence" for token in tokens) == 3
    assert sum(token.type == "bullet_list_open" for token in tokens) == 5
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} <= {"text", "code_inline"}
    assert not any("@" in child.content for child in inline if child.type == "text")


def test_one_run_gives_terminal_text_and_files(layoutcheck):
    files = ("a.sarif", "new/b.xml", "c.html", "d.json", "markdown=summary", "e.txt")
    result = layoutcheck("verify", "bad one.log", *(f"--output={file}" for file in files))
    assert result.stdout.startswith("refuted[")
    starts = ('{"$schema"', "<?xml", "<!doctype", '{"schema"', "## layoutcheck", "refuted[")
    for file, start in zip(files, starts, strict=True):
        assert Path(file.rpartition("=")[2]).read_text().startswith(start)


@pytest.mark.parametrize(
    ("format", "file", "written", "shown"),
    [
        ("sarif", "out.json", '{"$schema"', "Proved"),
        ("junit", "out", "<?xml", "Proved"),
        ("json", "out.html", "<!doctype", '{"schema"'),
    ],
)
def test_format_goes_to_the_file_that_suits_it(layoutcheck, format, file, written, shown):
    assert layoutcheck("verify", "good.ttgir", "-f", format, "-o", file).stdout.startswith(shown)
    assert Path(file).read_text().startswith(written)


@pytest.mark.parametrize(
    "output", ["bad one.log", "kernel.py", "./dump.txt", "sarrif=x", "html=", "-"]
)
def test_a_mistaken_output_is_refused_and_replaces_nothing(verify, output):
    Path("dump.txt").write_text(GOOD)
    before = {path: path.read_text() for path in Path().iterdir()}
    (finding,) = verify("dump.txt", "-o", output)["findings"]
    assert finding["rule"] == "invalid-settings"
    assert {path: path.read_text() for path in Path().iterdir()} == before


def test_emit_smt_writes_queries_that_a_solver_accepts(verify):
    import z3

    verify("good.ttgir", "--emit-smt", "queries")
    scripts = list(Path("queries").glob("*.smt2"))
    assert scripts
    for script in scripts:
        solver = z3.Solver()
        solver.from_file(str(script))
        assert solver.check() == z3.unsat


@pytest.fixture
def partial(layoutcheck):
    """The report of a pass that cannot be decided, beside a module that is proved."""
    Path("open.log").write_text(
        log(module('"my.a"() : () -> ()'), module('"my.b"() : () -> ()'), "cse")
    )

    def run(format, *options):
        result = layoutcheck("verify", "-f", format, "open.log", "good.ttgir", *options)
        assert result.exit_code == 0
        return result.stdout

    return run


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_says_partial_and_why(partial, format):
    (run,) = json.loads(partial("json"))["passes"]
    text = html.unescape(unquote(partial(format)))
    assert "partial" in text
    assert re.sub(r"\W", "", run["reason"]) in re.sub(r"\W", "", text)


def test_junit_skips_a_pass_that_is_not_covered(partial):
    (suite,) = ElementTree.fromstring(partial("junit"))
    cases = [
        (c.get("classname"), c.get("name"), [r.tag for r in c]) for c in suite.iter("testcase")
    ]
    assert cases == [
        ("open.log", "not-covered: cse in kernel, line 1", ["skipped"]),
        ("good.ttgir", "proved", []),
    ]
    assert "not-covered:" not in partial("junit", "--skip-pass", "cse")


def test_junit_calls_neither_side_of_a_refuted_pair_proved(layoutcheck):
    Path("bad.ttgir").write_text(BAD)
    result = layoutcheck("verify", "-f", "junit", "--before", "good.ttgir", "--after", "bad.ttgir")
    assert ElementTree.fromstring(result.stdout).find(".//testcase[@name='proved']") is None


def test_a_partial_run_is_a_notice_and_no_alert(partial):
    assert partial("github").startswith("::notice title=layoutcheck partial::0 of 1 changing")
    (run,) = json.loads(partial("sarif"))["runs"]
    (notice,) = run["invocations"][0]["toolExecutionNotifications"]
    assert (run["results"], run["properties"]["verdict"]) == ([], "partial")
    assert notice["message"]["text"].startswith("not-covered: cse in kernel: ")


def test_sarif_has_no_result_for_a_known_finding(layoutcheck):
    words = ("verify", "bad one.log", "-f", "sarif", "--baseline", "b.json", "--update-baseline")
    (run,) = json.loads(layoutcheck(*words).stdout)["runs"]
    assert (run["results"], run["properties"]["known"]) == ([], 1)


@pytest.mark.parametrize(
    ("words", "is_successful"),
    [
        (("run", "false"), False),
        (("verify", "missing.log"), False),
        (("verify", "missing.log", "good.ttgir"), True),
        (("verify", "-", "--rule=typo"), False),
    ],
)
def test_only_a_run_that_was_not_carried_out_is_unsuccessful(layoutcheck, words, is_successful):
    layoutcheck(words[0], "-o", "r.sarif", *words[1:])
    (run,) = json.loads(Path("r.sarif").read_text())["runs"]
    assert run["invocations"][0]["executionSuccessful"] is is_successful


@pytest.mark.parametrize(
    ("repositories", "workspace", "prefix"),
    [
        (["."], None, "a/b/"),
        (["a"], ".", "b/"),
        ([".", "a"], ".", "a/b/"),
        ([], ".", "a/b/"),
        ([], None, ""),
    ],
    ids=["git", "checkout with a path", "submodule", "runner without git", "no repository"],
)
def test_paths_start_at_the_root_of_the_repository(
    layoutcheck, tmp_path, monkeypatch, repositories, workspace, prefix
):
    Path("a/b").mkdir(parents=True)
    for folder in repositories:
        Path(folder, ".git").touch()
    monkeypatch.chdir("a/b")
    Path("k.py").touch()
    Path("k.log").write_text(BAD_LOG.replace("kernel.py", "k.py"))
    env = {"GITHUB_WORKSPACE": workspace and str(tmp_path / workspace)}
    shown = layoutcheck("verify", "k.log", "-f", "github", "-o", "r.sarif", env=env).stdout
    assert f",file={prefix}k.py,line=31::" in shown
    uris = re.findall(r'"uri": "(.*?)"', Path("r.sarif").read_text())
    assert uris == [f"{prefix}k.py", f"{prefix}k.log"]


def test_a_run_that_is_cut_short_is_unsuccessful(layoutcheck, monkeypatch):
    def run_out_of_memory(*_):
        raise MemoryError

    monkeypatch.setattr(api, "account_for_selection", run_out_of_memory)
    (run,) = json.loads(layoutcheck("verify", "-f", "sarif", "good.ttgir").stdout)["runs"]
    assert "1 module" in run["properties"]["summary"]
    assert run["invocations"][0]["executionSuccessful"] is False


def test_the_last_line_names_every_refuted_pass_before_the_open_ones():
    passes = [api.PassRun("k.log", f"open{n}", api.Values.NOT_COVERED) for n in range(6)]
    passes += [api.PassRun("k.log", name, api.Values.REFUTED) for name in "abcdef"]
    summary = json.loads(api.render(api.Report(passes=passes), "json"))["summary"]
    assert summary.endswith(
        "; refuted: a, b, c, d, e, f; not proved: open0, open1, open2, open3, open4 and 1 more"
    )


def test_the_last_line_counts_the_files_that_were_passed_over(verify):
    Path("dump").mkdir()
    for name, text in (("k.ttgir", GOOD), ("k.ptx", "ret;"), ("k.cubin", "\0\1\2")):
        Path("dump", name).write_text(text)
    assert verify("dump")["summary"].endswith("; 2 files passed over")
