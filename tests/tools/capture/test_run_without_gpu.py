"""`layoutcheck run --target`, with the real compiler, PyTorch and libraries, and no GPU."""

import pytest
from project import ROOT, TESTS

KERNELS = TESTS / "kernels"
PEAKS = ROOT / "examples" / "peaks.py"
PYTEST = ["-m", "pytest", "-qx", "--noconftest", "-p", "no:cacheprovider", "-c", "/dev/null"]


def configs(report):
    return {(c["target"], *c["constexprs"].values()) for c in report["configs"]}


def test_an_unknown_target_lists_the_known_ones(run):
    (finding,) = run("true", options=["--target", "cuda:90,sm_90"])["findings"]
    assert (finding["rule"], finding["message"]) == (
        "invalid-settings",
        "no target is named 'sm_90'",
    )
    assert {"cuda:80", "cuda:100", "hip:gfx950"} < set(finding["help"].replace(",", "").split())


# The AMD backend of Triton 3.7.1 imports PyTorch, so that release is taken from beside it.
@pytest.mark.parametrize(
    "release", ["triton_python", "triton380_python", "torch_python", "triton340_python"]
)
def test_every_config_is_compiled_for_every_target(run, request, release):
    targets = ["cuda:90", "hip:gfx942"]
    blocks = ("8", "64", "256")
    options = [f"--target={target}" for target in targets]
    report = run(request.getfixturevalue(release), PEAKS, options=options)
    assert configs(report) == {(target, block) for target in targets for block in blocks}
    assert {finding["verdict"] for finding in report["findings"]} == {"refuted"}
    assert report["configs"][0]["arguments"] == {
        "tiles": "*fp32:16",
        "totals": "*fp32:16",
        "count": "i32",
    }


@pytest.mark.parametrize(
    ("ending", "is_error"),
    [
        ("launch(); assert False", False),
        ("launch(); exit(1)", False),
        ("launch(); import absent", True),
        ("launch(); exit(7)", True),
        ("assert False", True),
    ],
)
def test_only_a_failure_that_a_launch_explains_is_no_error(run, triton_python, ending, is_error):
    script = (
        f"import runpy; names = runpy.run_path({str(PEAKS)!r}); x = names['Buffer']();"
        f" launch = lambda: names['peaks'].fn[(1,)](x, x, 1, BLOCK=2); {ending}"
    )
    report = run(triton_python, "-c", script, options=["--target", "cuda:80"])
    assert [f["rule"] for f in report["findings"]] == ["command-failed"] * is_error
    assert report["summary"].endswith("1 test stopped early") != is_error


def test_a_kernel_that_the_front_end_refuses_is_an_error_with_the_reason(run, triton_python):
    script = (
        f"import runpy; names = runpy.run_path({str(PEAKS)!r}); x = names['Buffer']();"
        " names['peaks'].fn[(1,)](x, x, 1, BLOCK=3)"
    )
    (finding,) = run(triton_python, "-c", script, options=["--target", "cuda:80"])["findings"]
    assert finding["message"].endswith("CompilationError: arange's range must be a power of 2")


def test_a_test_that_stops_early_does_not_excuse_a_crash(run, triton_python, tmp_path):
    tests = (
        "def test_stops(): assert not peaks.fn[(1,)](Buffer(), Buffer(), 1, BLOCK=2)\n"
        "def test_crashes(): import os; os._exit(9)\n"
    )
    (tmp_path / "test_k.py").write_text(PEAKS.read_text() + tests)
    command = [triton_python, *PYTEST, "-n1", "--max-worker-restart=0", "test_k.py"]
    report = run(*command, options=["--target=cuda:80"])
    (finding,) = report["findings"]
    assert "test_crashes raised no exception: its worker crashed" in finding["message"]
    assert report["summary"].endswith("1 test stopped early")


def test_odd_constexprs_stay_text_and_tell_configs_apart(run, triton_python, verify, tmp_path):
    odd = ["// layoutcheck run: {", "../\n::error::[b]", "x" * 99 + "a", "x" * 99 + "b"]
    source = PEAKS.read_text().replace("tl.constexpr", "tl.constexpr, TAG: tl.constexpr")
    launches = f"[peaks.fn[(1,)](Buffer(), Buffer(), 3, 64, tag) for tag in {odd}]"
    (tmp_path / "odd.py").write_text(source.replace("peaks[(1,)](Buffer(), Buffer(), 3)", launches))
    only = "--pass=*thread-locality"
    report = run(triton_python, "odd.py", options=["--target=cuda:80", only])
    for each in (report, verify(only, tmp_path / "layoutcheck-logs")):
        tags = {finding["config"]["constexprs"]["TAG"] for finding in each["findings"]}
        assert (len(tags), len(each["faults"])) == (4, 1)
        assert set(odd[:2]) < tags


def test_tests_that_are_written_for_a_gpu(run, torch_python, needs):
    needs(torch_python, "pytest")
    report = run(torch_python, *PYTEST, KERNELS / "gpu_suite.py", options=["--target=hip:gfx950"])
    assert "2 failed, 6 passed" in report["output"], report["output"]
    (finding,) = report["findings"]
    assert finding["rule"] == "command-failed"
    assert "test_broken_before_a_launch raised AssertionError" in finding["message"]
    assert report["summary"].endswith("1 test stopped early")
    sources = {config["arguments"]["source"] for config in report["configs"]}
    assert sources == {"*fp32:16", "*fp16:16", "*fp32"}


def test_each_known_bug_is_gone_with_its_workaround(run, triton_python):
    report = run(triton_python, KERNELS / "workarounds.py", options=["--target", "cuda:80"])
    found = [
        (f["config"]["kernel"].replace("_", "-"), f["known_bug"], f["config"]["constexprs"])
        for f in report["findings"]
    ]
    assert found == [(kernel, kernel, {"AVOID": "False"}) for kernel, *_ in found]
    assert (len(found), len(report["configs"])) == (7, 14)
