"""Short seeded hunts on the real Triton 3.9.0."""

import json
import signal
import subprocess
import sys

import pytest
from processes import LAYOUTCHECK, SECONDS, eventually, started

from verifier import api
from verifier.reports.hunt_report import write_up
from verifier.tools.hunt.compiling import Triton, close_servers
from verifier.tools.hunt.kernels import Kernel, Statement
from verifier.tools.hunt.ledger import opened
from verifier.tools.hunt.session import Specimen
from verifier.tools.hunt.trials import Cause, Kind, try_kernel

SEED, TARGET, KERNELS = 108, "hip:gfx942", 5


def hunting(python, folder, *options):
    return ["hunt", "--python", python, "-o", folder, "--seed", SEED, "--target", TARGET, *options]


def ledger_of(folder):
    ledger = json.loads((folder / "hunt.json").read_text())
    return {key: ledger[key] for key in ("outcomes", "groups", "streams")}


@pytest.fixture(scope="module")
def hunted(layoutcheck, triton_python, tmp_path_factory):
    folder = tmp_path_factory.mktemp("hunt")
    return layoutcheck(*hunting(triton_python, folder, "--kernels", KERNELS, "-j", 1)), folder


@pytest.fixture
def triton(triton_python):
    yield Triton(triton_python, 1)
    close_servers()


def faults_in(folder):
    return [report.parent for report in sorted(folder.glob("*/report.md"))]


def test_a_hunt_finds_only_known_bugs_and_verify_confirms_each(hunted, verify):
    result, folder = hunted
    assert result.exit_code == 1, result.output
    assert f"(0 new) in {KERNELS} kernels on Triton 3.9.0" in result.stdout
    assert faults_in(folder)
    for fault in faults_in(folder):
        assert fault.name in result.stdout
        findings = verify(fault / "compile.log")["findings"]
        assert fault.name in [finding["known_bug"] for finding in findings]
        source = (fault / "kernel.py").read_text().partition("\n\n\nTARGET")[0]
        assert source in (fault / "report.md").read_text()
        assert len(source.partition("def kernel")[2].splitlines()) <= 10
        assert (fault / "witness.json").exists()


def test_the_script_of_a_fault_compiles_to_the_same_fault(hunted, triton_python, run):
    fault = faults_in(hunted[1])[0]
    report = run(triton_python, fault / "kernel.py", "--compile-only")
    assert fault.name in [finding["known_bug"] for finding in report["findings"]]


def test_two_runs_and_two_jobs_give_what_one_gives(hunted, triton_python, call, tmp_path):
    for kernels in (2, KERNELS - 2):
        done = call(*LAYOUTCHECK, *hunting(triton_python, "found", "--kernels", kernels, "-j", 2))
    assert done.returncode == 1, done.stderr
    assert ledger_of(tmp_path / "found") == ledger_of(hunted[1])
    assert list((tmp_path / "temporary").iterdir()) == []


@pytest.mark.parametrize("jobs", [1, 2])
def test_an_interrupt_keeps_what_was_found(triton_python, environment, tmp_path, jobs):
    folder = tmp_path / "found"
    command = [*LAYOUTCHECK, *hunting(triton_python, folder, "-j", jobs)]
    with started(*command, env=environment) as process:
        log = eventually(lambda: next(folder.glob("*/compile.log"), None))
        eventually(lambda: process.stderr.readline().startswith("found "))
        process.send_signal(signal.SIGINT)
        stdout, stderr = process.communicate(timeout=SECONDS)
    assert (process.returncode, "Traceback" in stderr) == (130, False)
    assert log.parent.name in stdout
    assert log.parent.name in [group["folder"] for group in ledger_of(folder)["groups"].values()]
    eventually(lambda: not list((tmp_path / "temporary").iterdir()), seconds=60)


def with_stage(statement):
    """A kernel whose file has the first stage of the compiler do this."""
    patch = (
        "import os, triton.backends.amd.compiler as amd\n"
        "first = amd.HIPBackend.make_ttir\n"
        f"amd.HIPBackend.make_ttir = staticmethod(lambda *given: [first(*given), {statement}][0])"
    )
    body = (Statement("tl.program_id(0)  # patch"),)
    return Kernel(TARGET, 64, False, body, (), (), (("patch", patch),))


@pytest.mark.parametrize(
    ("statement", "kind", "wording"),
    [
        ("os.kill(os.getpid(), 11)", Kind.CRASH, "SIGSEGV"),
        ("all(iter(lambda: 1, 0))", Kind.HANG, "it did not finish"),
        (
            r"os.write(2, b'\nOdd op.\nUNREACHABLE executed at /a/B.cpp:1!\n'), os.abort()",
            Kind.CRASH,
            "Odd op.",
        ),
        ("bytearray(8 << 30)", Kind.CRASH, "MemoryError"),
    ],
)
def test_a_compiler_that_dies_or_meets_a_limit_is_a_finding(triton, statement, kind, wording):
    kernel = with_stage(statement)
    trial = try_kernel(triton, kernel, api.Options())
    (cause,) = trial.causes
    assert (cause.kind, wording in cause.wording) == (kind, True)
    assert wording in write_up(Specimen(kernel, cause, trial.log), api.Options())["report.md"]
    assert try_kernel(triton, with_stage("0"), api.Options()).outcome == "proved"


def test_time_that_goes_into_printing_the_lowered_code_is_no_hang(triton):
    prints = "open(os.environ['MLIR_DUMP_PATH'], 'a').write('!llvm.struct' * 9999)"
    trial = try_kernel(triton, with_stage(f"{prints}, all(iter(lambda: 1, 0))"), api.Options())
    assert (trial.outcome, trial.causes) == ("too large", [])


def test_a_kernel_that_the_front_end_refuses_is_no_finding(triton):
    kernel = Kernel(TARGET, 64, False, (Statement("tl.arange(0, 3)"),), (), ())
    trial = try_kernel(triton, kernel, api.Options())
    assert (trial.outcome, trial.causes) == ("rejected", [])


def test_no_file_of_the_users_is_replaced(tmp_path):
    (tmp_path / "crash-cse").mkdir()
    with opened(str(tmp_path), "3.9.0") as folder:
        group = folder.group(Cause(Kind.CRASH, "compile-failed", "cse", "SIGSEGV"))
        folder.write(group, {"kernel.py": "first", "compile.log": "first"})
    own = tmp_path / "crash-cse-2"
    (own / "kernel.py").write_text("edited")
    (own / "report.md").write_text("notes")
    with opened(str(tmp_path), "3.9.0") as folder:
        names = ["kernel.py", "report.md", "compile.log"]
        folder.write(folder.group(group.cause), dict.fromkeys(names, "second"))
    assert [(own / name).read_text() for name in names] == ["edited", "notes", "second"]


@pytest.mark.parametrize(
    ("ledger", "message"),
    [
        ("my own notes", "is not the record of a hunt"),
        ("[]", "is not the record of a hunt"),
        (
            '{"schema": "layoutcheck hunt 1", "triton": "3.8.0", "groups": {}, "streams": {}}',
            "3.8.0",
        ),
    ],
)
def test_a_folder_of_something_else_is_refused(tmp_path, ledger, message):
    (tmp_path / "hunt.json").write_text(ledger)
    with pytest.raises(api.SettingsError, match=message), opened(str(tmp_path), "3.9.0"):
        pass
    assert (tmp_path / "hunt.json").read_text() == ledger


def test_two_hunts_do_not_share_a_folder(tmp_path):
    with opened(str(tmp_path), "3.9.0"), pytest.raises(api.SettingsError, match="another hunt"):
        opened(str(tmp_path), "3.9.0").__enter__()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--python", "no-such-python"], "cannot run no-such-python"),
        (["--python", "true"], "cannot compile with Triton"),
        (["--python", "echo"], "is not a Python"),
        (["--python", "true", "--target", "cuda:1"], "no target is named"),
        (["--python", "true", "--minutes", "nan"], "not a number"),
    ],
)
def test_bad_options_are_errors(layoutcheck, tmp_path, options, message):
    result = layoutcheck("hunt", "-o", tmp_path / "found", *options)
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr
    assert not (tmp_path / "found").exists()


def test_triton_is_not_imported_here():
    code = "import sys, verifier.tools.hunt.session; sys.exit('triton' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
