"""Fixtures that start `layoutcheck run` as a process, in a folder of its own."""

import json
import os
import subprocess

import pytest
from processes import LAYOUTCHECK, SECONDS
from project import EXIT_CODES, ROOT, TESTS


@pytest.fixture
def environment(tmp_path):
    (tmp_path / "temporary").mkdir()
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")}
    paths = [TESTS / "kernels", ROOT, *filter(None, [os.environ.get("PYTHONPATH")])]
    return inherited | {
        "PYTHONPATH": os.pathsep.join(map(str, paths)),
        "PYTHONDONTWRITEBYTECODE": "1",
        "TRITON_CACHE_DIR": str(tmp_path / "cache"),
        "TMPDIR": str(tmp_path / "temporary"),
    }


@pytest.fixture
def call(tmp_path, environment):
    def call(*command, stdin="", **variables):
        return subprocess.run(
            list(map(str, command)),
            cwd=tmp_path,
            env=environment | variables,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=SECONDS,
        )

    return call


@pytest.fixture
def run(call, tmp_path):
    """The JSON report, with the command's output under "output"."""

    def run(*command, options=(), **variables):
        done = call(*LAYOUTCHECK, "run", "--format", "json", *options, "--", *command, **variables)
        report = json.loads(done.stdout)
        assert done.returncode == EXIT_CODES[report["verdict"]]
        assert not list((tmp_path / "temporary").glob("layoutcheck-*"))
        return report | {"output": done.stderr}

    return run
