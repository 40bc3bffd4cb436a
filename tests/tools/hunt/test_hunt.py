"""Short seeded hunts on the real Triton 3.9.0."""

import json
import os
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest
from hunted_kernels import hunted_kernel
from processes import LAYOUTCHECK, SECONDS, eventually, members, started

from verifier import api
from verifier.driver.problems.inputs import compile_failed
from verifier.reports.hunt_report import write_up
from verifier.tools.hunt.compiling import Triton, close_servers
from verifier.tools.hunt.kernels import Kernel, Statement
from verifier.tools.hunt.ledger import opened
from verifier.tools.hunt.session import Specimen
from verifier.tools.hunt.trials import Cause, Kind, cause_of, try_kernel, try_patiently
from verifier.tools.reduce.slicing import Slicer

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


@pytest.fixture
def python_with(triton_python, tmp_path):
    """Makes a Python that runs some code before the script that it is given."""

    def make(code):
        patch, python = tmp_path / "patch.py", tmp_path / "python"
        patch.write_text(
            "import os, runpy, sys, triton.compiler, triton.backends.amd.compiler as amd\n"
            f"{code}\nrunpy.run_path(sys.argv[1], run_name='__main__')"
        )
        python.write_text(f'#!/bin/sh\nexec "{triton_python}" "{patch}" "$@"')
        python.chmod(0o755)
        return python

    return make


@pytest.mark.parametrize("sent", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_to_all_ends_the_compiles_and_blames_no_kernel(
    python_with, environment, tmp_path, sent
):
    mark = f"open('{tmp_path}/session-%d' % os.getsid(0), 'w').close()"
    hangs = python_with(f"amd.HIPBackend.make_ttir = lambda *_: [{mark}, all(iter(lambda: 1, 0))]")
    options = ["-j", 2, "--compile-seconds", 60]
    with started(*LAYOUTCHECK, *hunting(hangs, tmp_path / "found", *options), env=environment) as p:
        eventually(lambda: len(list(tmp_path.glob("session-*"))) == 2)
        os.killpg(p.pid, sent)
    servers = [SimpleNamespace(pid=int(m.name.split("-")[1])) for m in tmp_path.glob("session-*")]
    eventually(lambda: not any(map(members, servers)), seconds=20)
    assert list((tmp_path / "temporary").iterdir()) == []
    if sent == signal.SIGTERM:
        ledger = ledger_of(tmp_path / "found")
        assert (p.returncode, ledger["outcomes"], ledger["groups"]) == (130, {}, {})


def test_an_interrupt_while_the_ir_is_reduced_ends_the_hunt(triton, monkeypatch):
    kernel = hunted_kernel("volatile-dropped")
    trial = try_kernel(triton._replace(seconds=15), kernel, api.Options())
    monkeypatch.setattr(Slicer, "run", lambda _: signal.default_int_handler(signal.SIGINT, None))
    with pytest.raises(KeyboardInterrupt):
        write_up(Specimen(kernel, trial.causes[0], trial.log), api.Options())


def test_a_triton_that_compiles_nothing_is_an_error(python_with, layoutcheck, tmp_path):
    broken = python_with("triton.compiler.make_backend = lambda _: {}['no backend']")
    result = layoutcheck(*hunting(broken, tmp_path / "found", "--kernels", 20, "-j", 1))
    assert (result.exit_code, "no backend" in result.stderr) == (2, True), result.output
    assert ledger_of(tmp_path / "found")["groups"] == {}


def test_a_crash_before_any_pass_has_a_report(python_with, layoutcheck, tmp_path):
    aborts = python_with("amd.HIPBackend.load_dialects = lambda *_: os.abort()")
    result = layoutcheck(*hunting(aborts, tmp_path / "found", "--kernels", 1, "-j", 1))
    (fault,) = faults_in(tmp_path / "found")
    assert (result.exit_code, "SIGABRT" in result.stderr) == (1, True)
    assert "SIGABRT" in (fault / "report.md").read_text()


def test_a_segmentation_fault_in_a_pass_is_named(triton):
    kernel = hunted_kernel("specialisation-gives-up")
    (cause,) = try_kernel(triton._replace(seconds=15), kernel, api.Options()).causes
    assert (cause.pass_name, cause.wording) == ("nvgpu-warp-specialization", "SIGSEGV")


def test_the_compilers_line_tells_crashes_apart_and_other_numbers_do_not():
    def key(complaint):
        return cause_of(compile_failed("log", 1, "cse", "", complaint)).key

    assert key("UNREACHABLE executed at /a/B.cpp:10!") != key(
        "UNREACHABLE executed at /a/B.cpp:20!"
    )
    assert key("operand 1 is not a tensor") == key("operand 2 is not a tensor")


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
        ("__import__('ctypes').string_at(0)", Kind.CRASH, "SIGSEGV"),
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


def test_a_compile_that_is_only_slow_is_no_hang(triton):
    clock = "__import__('time').process_time"
    slow = with_stage(f"all(iter(lambda: {clock}() < {triton.seconds + 1.5}, False))")
    assert [cause.kind for cause in try_kernel(triton, slow, api.Options()).causes] == [Kind.HANG]
    assert try_patiently(triton, slow, api.Options()).outcome == "proved"


def test_time_that_goes_into_printing_the_lowered_code_is_no_hang(triton):
    prints = "open(os.environ['MLIR_DUMP_PATH'], 'a').write('!llvm.struct' * 9999)"
    trial = try_kernel(triton, with_stage(f"{prints}, all(iter(lambda: 1, 0))"), api.Options())
    assert (trial.outcome, trial.causes) == ("too large", [])


def test_an_older_pipeliners_own_dumps_are_not_taken_for_the_log(triton371_python):
    kernel = Kernel("cuda:90", 32, False, (Statement("tl.program_id(0)"),), (), ())
    trial = try_kernel(Triton(triton371_python, 15), kernel, api.Options())
    close_servers()
    assert (trial.outcome, trial.causes) == ("proved", [])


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


def test_a_file_in_the_place_of_a_folder_stays_and_stops_nothing(tmp_path):
    (tmp_path / "lead").write_text("mine")
    with opened(str(tmp_path), "3.9.0") as folder:
        group = folder.group(Cause(Kind.LEAD, "not-covered", "cse", "why"))
        folder.write(group, {"kernel.py": "first"})
        (tmp_path / "lead-cse" / "others").write_text("mine")
        folder.write(group, {"others/1.py": "second"})
    names = ["lead", "lead-cse/others", "lead-cse/kernel.py"]
    assert [(tmp_path / name).read_text() for name in names] == ["mine", "mine", "first"]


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
