import json
import os

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings
from project import EXIT_CODES, ROOT

from verifier.commands.group import cli

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _no_results_kept():
    """No test may answer for another, or write to the user's cache. No folder can be made here."""
    os.environ["LAYOUTCHECK_CACHE_DIR"] = os.devnull


@pytest.fixture(scope="session", autouse=True)
def _default_width():
    """Workers of pytest-xdist inherit a width, at which reports would wrap otherwise."""
    os.environ.pop("COLUMNS", None)


@pytest.fixture(scope="session")
def corpus():
    return ROOT / "corpus"


@pytest.fixture(scope="session")
def layoutcheck():
    """Run the command line; the result has `exit_code`, `stdout` and `stderr`."""

    def run(*arguments, stdin=None, env=None):
        words = list(map(str, arguments))
        return CliRunner().invoke(cli, words, input=stdin, env=env, catch_exceptions=False)

    return run


@pytest.fixture(scope="session")
def verify(layoutcheck):
    """The JSON report of `layoutcheck verify`."""

    def run(*arguments, stdin=None):
        result = layoutcheck("verify", "--format", "json", *arguments, stdin=stdin)
        report = json.loads(result.stdout)
        assert result.exit_code == EXIT_CODES[report["verdict"]]
        return report

    return run


@pytest.fixture(scope="session")
def verify_text(verify):
    return lambda text, *options: verify(*options, "-", stdin=text)


@pytest.fixture(scope="session")
def verify_pair(verify, tmp_path_factory):
    def run(before, after, *options):
        folder = tmp_path_factory.mktemp("pair")
        (folder / "before.mlir").write_text(before)
        (folder / "after.mlir").write_text(after)
        return verify(
            *options, "--before", folder / "before.mlir", "--after", folder / "after.mlir"
        )

    return run


def oracle(variable):
    """An interpreter that has one release of the real compiler. They cannot share a venv."""

    @pytest.fixture(scope="session")
    def interpreter():
        return os.environ.get(variable) or pytest.skip(f"{variable} is not set")

    return interpreter


triton_python = oracle("LAYOUTCHECK_TRITON_PYTHON")
triton380_python = oracle("LAYOUTCHECK_TRITON380_PYTHON")
triton371_python = oracle("LAYOUTCHECK_TRITON371_PYTHON")
triton340_python = oracle("LAYOUTCHECK_TRITON340_PYTHON")
torch_python = oracle("LAYOUTCHECK_TORCH_PYTHON")
ascend_python = oracle("LAYOUTCHECK_ASCEND_PYTHON")
