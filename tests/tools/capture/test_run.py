"""`layoutcheck run`, around plain commands and around the real compiler."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest
from processes import LAYOUTCHECK, eventually, is_running, report_of, rules_of, started
from project import ROOT, TESTS

KERNELS = TESTS / "kernels"
REMOVE_CONVERSIONS = "tritongpu-remove-layout-conversions"
FAULTY_PASSES = {
    "count_keys": REMOVE_CONVERSIONS,
    "flatten_iota": REMOVE_CONVERSIONS,
    "patch_rows": REMOVE_CONVERSIONS,
    "poll": REMOVE_CONVERSIONS,
    "sum_of_peaks": "tritongpu-optimize-thread-locality",
}
SUITE = ["-m", "pytest", "-q", "--noconftest", "-p", "no:cacheprovider", KERNELS / "suite.py"]


def outcomes(report):
    return [(run["name"], run["values"]) for run in report["passes"]]


def contents(folder):
    return {p: (p.stat().st_mtime_ns, p.is_file() and p.read_bytes()) for p in folder.rglob("*")}


@pytest.mark.parametrize(
    ("command", "rule", "words"),
    [
        (["true"], "nothing-compiled", "no Triton kernel"),
        (["sh", "-c", "exit 7"], "command-failed", "status 7"),
        (["sh", "-c", "kill -9 $$"], "command-failed", "signal 9"),
        (["./missing"], "invalid-settings", "cannot run './missing'"),
        ([], "invalid-settings", "no command"),
    ],
)
def test_a_command_that_verifies_nothing_fails(run, command, rule, words):
    (finding,) = run(*command)["findings"]
    assert (finding["rule"], finding["verdict"]) == (rule, "error")
    assert words in finding["message"]


def test_a_full_temporary_folder_is_named(call):
    done = call("sh", "-c", 'ulimit -f 1; "$@"', "sh", *LAYOUTCHECK, "run", "true")
    assert (done.returncode, done.stderr) == (2, "")
    assert "cannot use the temporary folder" in done.stdout


def test_the_command_keeps_its_streams_options_and_sitecustomize(call, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("answer = 42")
    script = (
        "import sitecustomize, sys; print(sitecustomize.answer, input(), sys.argv[1:],"
        " [entry for entry in sys.path if 'layoutcheck-' not in entry]);"
        " print('warning', file=sys.stderr)"
    )
    command = [sys.executable, "-c", script, "--format", "-j"]
    paths = f"{tmp_path}{os.pathsep}{ROOT}"
    alone = call(*command, stdin="typed", PYTHONPATH=paths)
    wrapped = call(*LAYOUTCHECK, "run", *command, stdin="typed", PYTHONPATH=paths)
    assert alone.stdout.startswith("42 typed ['--format', '-j']")
    assert wrapped.stdout.startswith(alone.stdout)
    assert wrapped.stderr == alone.stderr == "warning\n"


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)]
)
def test_an_interrupt_ends_the_command_and_its_children(tmp_path, environment, send, number):
    script = "sleep 600 & wait"
    command = [*LAYOUTCHECK, "run", "--format", "json", "sh", "-c", script]
    if send is os.killpg:  # a shell makes a job in the background deaf to Ctrl-C
        command[-1] = "sleep 600; true"
    with started(*command, cwd=tmp_path, env=environment) as process:
        eventually(lambda: is_running(process, "sleep"))  # any sooner, and it misses the signal
        send(process.pid, number)
        assert rules_of(report_of(process)) == ["interrupted"]
    assert process.returncode == 130
    assert not list((tmp_path / "temporary").iterdir())


@pytest.mark.parametrize("way", ["cold", "warm", "xdist"])
def test_real_bugs_are_found_at_their_pass(run, call, triton_python, tmp_path, way):
    suite = [triton_python, *SUITE, "-k", "miscompiled", *["-n", "2"] * (way == "xdist")]
    if way == "warm":
        assert call(*suite).returncode == 0
        assert contents(tmp_path / "cache")
    cache = contents(tmp_path / "cache")
    report = run(*suite)
    assert {
        (f["verdict"], f["test"].partition("::")[2], f["pass"]) for f in report["findings"]
    } == {
        ("refuted", f"test_miscompiled[{name}]", faulty) for name, faulty in FAULTY_PASSES.items()
    }
    assert contents(tmp_path / "cache") == cache
    kept = {str(log.relative_to(tmp_path)) for log in tmp_path.glob("layoutcheck-logs/*.log")}
    assert kept == {finding["file"] for finding in report["findings"]}
    again = json.loads(call(*LAYOUTCHECK, "verify", "-f", "json", "layoutcheck-logs").stdout)
    assert again["findings"] == [finding | {"test": None} for finding in report["findings"]]


def test_correct_kernels_pass_and_leave_no_log(run, triton_python, tmp_path):
    report = run(triton_python, *SUITE, "-k", "test_correct", "-n", "2")
    assert (report["verdict"], len(report["files"])) == ("partial", 4)
    assert "4 passed" in report["output"]
    assert not (tmp_path / "layoutcheck-logs").exists()


@pytest.mark.parametrize("release", ["triton_python", "triton371_python"])
def test_the_passes_are_those_of_a_plain_dump_and_stderr_is_untouched(run, call, request, release):
    command = [request.getfixturevalue(release), KERNELS / "kernels.py", "matmul"]
    dump = call(*command, MLIR_ENABLE_DUMP="1").stderr
    plain = json.loads(call(*LAYOUTCHECK, "verify", "-f", "json", "-", stdin=dump).stdout)
    report = run(*command)
    assert report["passes"]
    assert outcomes(report) == outcomes(plain)
    assert report["output"] == call(*command).stderr
    with_own_dump = run(*command, MLIR_ENABLE_DUMP="1")
    assert (with_own_dump["output"], outcomes(with_own_dump)) == (dump, outcomes(plain))


@pytest.mark.parametrize("release", ["triton_python", "triton371_python", "triton340_python"])
@pytest.mark.parametrize("plugin", [[], ["plugin"]])
def test_nothing_is_dumped_below_the_lowering_and_the_code_stays(
    run, call, request, tmp_path, release, plugin
):
    command = [request.getfixturevalue(release), "-m", "stages", "print_ptx", "poll", *plugin]
    alone, report = call(*command), run(*command, TRITON_ALWAYS_COMPILE="1")
    assert ".entry poll" in alone.stdout
    assert alone.stdout in report["output"]
    assert report["passes"][-1]["name"] == "convert-triton-gpu-to-llvm"
    (log,) = report["files"]
    dumps = (tmp_path / log).read_text().split("IR Dump")
    lowered = sum("llvm.func @poll" in dump for dump in dumps)
    assert lowered > 3 if plugin else lowered == 1


def test_a_pass_that_fails_below_the_lowering_is_named(run, triton_python):
    report = run(triton_python, "-m", "stages", "fail_below_the_lowering")
    (finding,) = report["findings"]
    assert (finding["rule"], finding["pass"]) == ("compile-failed", "convert-triton-to-tritongpu")
    assert (report["output"].count("caught: PassManager::run failed"), len(report["files"])) == (
        1,
        1,
    )


def test_a_failure_below_the_lowering_counts_though_it_does_not_recur(run, triton_python):
    report = run(triton_python, "-m", "stages", "fail_below_the_lowering", "once")
    assert (report["verdict"], rules_of(report)) == ("unknown", ["compile-failed"])


@pytest.mark.parametrize(
    "pool",
    [
        "ThreadPoolExecutor(3)",
        "ProcessPoolExecutor(3, multiprocessing.get_context('fork'))",
        "ProcessPoolExecutor(3, multiprocessing.get_context('spawn'))",
    ],
)
def test_each_worker_has_logs_of_its_own(run, triton_python, pool):
    script = (
        "import kernels, multiprocessing; from concurrent.futures import *; kernels.build('add');"
        f" list({pool}.map(kernels.build, ['transpose', 'softmax', 'matmul']))"
    )
    report = run(triton_python, "-c", script)
    assert report["verdict"] == "partial"
    names = sorted(Path(file).name.partition("-")[0] for file in report["files"])
    assert names == ["add", "matmul", "softmax", "transpose"]


def test_the_program_cannot_choose_a_warm_cache_or_a_dump_file(run, call, triton_python, tmp_path):
    script = (
        "import kernels, os; os.environ.update(TRITON_CACHE_DIR='own', MLIR_ENABLE_DUMP='1',"
        " MLIR_DUMP_PATH='own.log'); kernels.build('add'); kernels.build('add')"
    )
    assert call(triton_python, "-c", script).returncode == 0
    cache = contents(tmp_path / "own")
    report = run(triton_python, "-c", script)
    assert (report["verdict"], len(report["files"])) == ("proved", 1)
    assert contents(tmp_path / "own") == cache


def test_a_compile_that_escapes_the_hook_fails_the_run(run, triton_python):
    script = '"$0" -m kernels add && "$0" -E "$1" softmax'
    (finding,) = run("sh", "-c", script, triton_python, KERNELS / "kernels.py")["findings"]
    assert finding["rule"] == "compile-not-captured"
    assert "softmax" in finding["message"]


def test_a_process_that_is_killed_inside_a_pass_is_unknown(run, triton_python):
    # The limit on the size of files ends the process by a signal, in the middle of a dump.
    script = (
        "import kernels, resource, signal; kernels.build('add');"
        " signal.signal(signal.SIGXFSZ, signal.SIG_DFL);"
        " resource.setrlimit(resource.RLIMIT_CORE, (0, 0));"
        " resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000)); kernels.build('matmul')"
    )
    report = run("sh", "-c", '"$0" -c "$1" || true', triton_python, script)
    (finding,) = report["findings"]
    assert (finding["rule"], finding["verdict"]) == ("compile-failed", "unknown")
    assert "matmul" in finding["file"]
    assert len(report["files"]) == 2


def test_a_log_that_does_not_fit_on_the_disk_is_an_error(run, triton_python):
    script = (
        "import kernels, os, resource;"
        " resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000));"
        " kernels.build('matmul'); os._exit(0)"
    )
    assert rules_of(run(triton_python, "-c", script)) == ["compile-not-captured"]


def test_a_child_whose_search_path_is_made_from_sys_path_is_captured(run, triton_python):
    script = (
        "import os, subprocess, sys; os.environ['PYTHONPATH'] = os.pathsep.join(sys.path);"
        " subprocess.run([sys.executable, '-m', 'kernels', 'add'], check=True)"
    )
    report = run(triton_python, "-c", script)
    assert (report["verdict"], len(report["files"])) == ("proved", 1)


def test_inductor_s_workers_are_captured(run, torch_python):
    variables = {"TORCHINDUCTOR_COMPILE_THREADS": "2", "TORCH_CUSTOM_PYTHONPATH": str(KERNELS)}
    report = run(torch_python, KERNELS / "inductor.py", **variables)
    assert report["verdict"] == "proved", report["output"]
    kernels = [config["kernel"] for config in report["configs"]]
    assert kernels == ["custom_path", "subprocess", "spawn", "fork"]


def test_inductor_s_cache_is_cold_wherever_the_program_keeps_it(run, call, torch_python):
    # The second compile shows that the cache works. The probe for vector instructions is slow.
    script = (
        "import os; os.environ['TORCHINDUCTOR_CACHE_DIR'] = os.path.abspath('own'); import torch\n"
        "for _ in range(2):\n"
        "    torch._dynamo.reset(); torch.compile(lambda x: x @ x)(torch.ones(4, 4))\n"
        "    print('hits:', torch._dynamo.utils.counters['inductor']['fxgraph_cache_hit'])"
    )
    command, no_probe = [torch_python, "-c", script], {"TORCHINDUCTOR_VEC_ISA_OK": "0"}
    assert call(*command, **no_probe).stdout == "hits: 0\nhits: 1\n"
    assert "hits: 0\nhits: 1\n" in run(*command, **no_probe)["output"]


@pytest.mark.parametrize(("stage", "how"), [("ttir", "folder"), ("ttgir", "edited.ttgir")])
def test_an_override_is_no_pass_s_work(run, call, triton_python, stage, how):
    call(triton_python, KERNELS / "stages.py", "write_override", stage, "kept")
    report = run(triton_python, KERNELS / "stages.py", "override", how)
    assert report["skipped"]["overrides of a module between two stages"] == 1
    assert outcomes(report) == outcomes(run(triton_python, "-m", "kernels", "add"))


@pytest.mark.parametrize("release", ["triton_python", "triton340_python"])
def test_the_reproducers_are_the_program_s_own(run, call, request, release, tmp_path):
    command = [request.getfixturevalue(release), "-m", "kernels", "add"]
    reproducers = []
    for name, start in (("alone", call), ("wrapped", run)):
        (tmp_path / name).mkdir()
        start(*command, TRITON_REPRODUCER_PATH=f"{name}/crash")
        reproducers.append({file.name: file.read_text() for file in (tmp_path / name).iterdir()})
    assert reproducers[0]
    assert reproducers[0] == reproducers[1]


def test_a_compile_waits_while_the_spool_is_full(run, triton_python):
    # With no room at all, each compile starts only once every earlier log is checked and deleted.
    script = (
        "import kernels, os, triton;"
        " recorder = triton.compile.__closure__[0].cell_contents.__func__.__globals__;"
        " recorder['BACKLOG_BYTES'] = 0; kernels.build('matmul'); kernels.build('add');"
        " print(len(os.listdir(os.environ['LAYOUTCHECK_SPOOL'] + '/logs')) <= 1)"
    )
    report = run(triton_python, "-c", script)
    assert (report["output"].split()[-1], len(report["files"])) == ("True", 2)


def test_a_compile_that_is_expected_to_fail_in_the_front_end_is_no_finding(run, triton_python):
    script = (
        "import kernels, pytest, stages, triton; kernels.build('add');"
        " pytest.raises(triton.CompilationError, stages.fail_in_front_end)"
    )
    assert run(triton_python, "-c", script)["verdict"] == "proved"
