"""The README's first command prints what the README shows."""

import re
import shlex

from project import ROOT


def test_the_example_prints_the_lines_that_are_shown(layoutcheck, monkeypatch):
    text = (ROOT / "README.md").read_text()
    command = re.search(r"bin/layoutcheck (verify .*)", text)[1]
    status = int(re.search(r"exits with (\d)", text)[1])
    shown = re.search(r"```text\n(.*?)```", text, re.DOTALL)[1].splitlines()
    monkeypatch.chdir(ROOT)
    result = layoutcheck(*shlex.split(command), env={"COLUMNS": None, "FORCE_COLOR": None})
    assert result.exit_code == status
    # The README leaves lines out, but keeps their order and changes none.
    printed = iter(result.stdout.splitlines())
    assert [line for line in shown if line not in printed] == [], result.stdout
