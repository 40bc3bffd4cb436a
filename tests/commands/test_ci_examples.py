"""The workflow, the hook and the steps that docs/guide/ci.md gives to copy."""

import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from project import ROOT
from report_samples import BAD, RULE

WORKFLOW = ROOT / "examples" / "layoutcheck.yml"
PAGE = (ROOT / "docs" / "guide" / "ci.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def test_the_page_shows_the_workflow_as_it_is():
    assert blocks("yaml")[0] == WORKFLOW.read_text()


def test_the_workflow_passes_actionlint_with_its_sarif_step():
    actionlint = shutil.which("actionlint") or pytest.skip("actionlint is not on PATH")
    workflow = "".join(blocks("yaml")[:2])
    result = subprocess.run([actionlint, "-"], input=workflow, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "")


def test_the_hook_refuses_a_faulty_file(layoutcheck, tmp_path):
    (hook,) = pytest.importorskip("yaml").safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    path = tmp_path / "kernel.ttgir"
    path.write_text(BAD)
    assert re.search(hook["files"], path.name)
    result = layoutcheck(*shlex.split(hook["entry"])[1:], path)
    assert result.exit_code == 1
    assert RULE in result.stdout


def test_the_steps_of_the_page_make_a_working_gate(triton_python, tmp_path):
    workflow = pytest.importorskip("yaml").safe_load(WORKFLOW.read_text())
    steps = workflow["jobs"]["layoutcheck"]["steps"]
    (gate,) = (step["run"] for step in steps if "layoutcheck run" in step.get("run", ""))
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests" / "test_compile.py").write_text(blocks("python")[0])
    (tmp_path / "pyproject.toml").write_text(blocks("toml")[0])
    script = f"""
        layoutcheck() {{ {shlex.quote(sys.executable)} -m verifier "$@"; }}
        {blocks("sh")[1].splitlines()[0]}
        {gate}
    """.replace(" pytest ", f" {shlex.quote(triton_python)} -m pytest ")
    environment = os.environ | {"GITHUB_STEP_SUMMARY": str(tmp_path / "summary")}
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=environment, check=True, timeout=300)
    assert (tmp_path / "summary").read_text().startswith("## layoutcheck: proved")
    assert "<b>copy</b>" in (tmp_path / "layoutcheck-logs" / "report.html").read_text()
