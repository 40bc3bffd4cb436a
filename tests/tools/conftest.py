"""Fixtures that start `layoutcheck run` as a process, in a folder of its own."""

import json
import os
import shutil
import subprocess
from pathlib import Path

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


@pytest.fixture
def needs(call):
    """Skips the test unless an interpreter has these packages."""

    def needs(python, *packages):
        probe = f"import importlib.util as u; exit(not all(map(u.find_spec, {packages})))"
        if call(python, "-c", probe).returncode:
            pytest.skip(f"{python} lacks one of {packages}")

    return needs


@pytest.fixture
def lit_tools(ascend_python):
    """The variables under which `lit`, `filecheck` and a real `triton-opt` are on PATH."""
    home = Path(ascend_python).parents[1]
    (tool,) = home.glob("lib/*/site-packages/triton/_C/triton-opt")
    path = os.pathsep.join([str(tool.parent), str(home / "bin"), os.environ["PATH"]])
    if not all(shutil.which(name, path=path) for name in ("lit", "filecheck")):
        pytest.skip("lit and filecheck are not installed beside triton-ascend")
    return {"PATH": path}
