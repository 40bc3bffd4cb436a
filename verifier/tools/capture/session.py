"""One `layoutcheck run`: starts the command, and checks its compiles as they end."""

from __future__ import annotations

import shlex
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from tempfile import TemporaryDirectory

from verifier.core.findings import Report
from verifier.driver.options import Options
from verifier.driver.problems.invocation import SettingsError
from verifier.driver.problems.running import command_failed, not_captured, nothing_compiled
from verifier.driver.workers.batch import Batch
from verifier.driver.workers.processes import describe_exit
from verifier.tools.capture.child import running
from verifier.tools.capture.injected import handover
from verifier.tools.capture.logs import CaptureChecker
from verifier.tools.capture.spool import Spool
from verifier.tools.capture.stand_ins import StandIn, account_for_stops

_POLL_SECONDS = 0.05


def check_command(
    command: Sequence[str],
    options: Options,
    report: Report,
    batch: Batch,
    logs: str,
    stdout: int | None = None,
    stand_in: StandIn | None = None,
) -> None:
    """Fill `report`, also when interrupted. Logs with findings are kept in the folder `logs`.

    With a `stand_in`, the command sees that GPU, and its launches compile but do not run.
    """
    checker = CaptureChecker(options, logs, batch)
    try:
        with TemporaryDirectory(prefix="layoutcheck-", ignore_cleanup_errors=True) as folder, batch:
            spool = Spool(folder, stand_in)
            words, environment = spool.command(command), spool.environment()
            with spool.reading(), running(words, environment, stdout) as child:
                _follow(child, spool, checker, batch)
            missed, events = spool.missed_kernels(), spool.events()
    except OSError as fault:
        message = f"cannot use the temporary folder: {fault.strerror}"
        raise SettingsError(message, help="TMPDIR chooses another") from None
    finally:
        # By test, so that the order does not depend on which of pytest's workers came first.
        for _, part in sorted(checker.reports, key=lambda pair: pair[0]):
            report.extend(part)
    name = shlex.join(command)
    if missed:
        why = "a Python process ran without layoutcheck's hook, or could not write its log"
        hint = "extend PYTHONPATH and do not replace it; start Python without -I, -E or -S"
        report.add(not_captured(name, missed, why, hint))
    report.skipped.update(event["why"] for event in events if event["kind"] == handover.SKIPPED)
    if lost := [event for event in events if event["kind"] == handover.LOST]:
        tests = [event["test"] for event in lost]
        report.add(not_captured(name, tests, lost[0]["error"], "see that TMPDIR has room"))
    if stand_in:
        failure = account_for_stops(stand_in, events, child.returncode, report)
    else:
        failure = describe_exit(child.returncode) if child.returncode else None
    if failure:
        report.add(command_failed(name, failure))
    elif not missed and not any(part.modules or part.findings for _, part in checker.reports):
        report.add(nothing_compiled(name, stand_in.target if stand_in else None))


def _follow(
    child: subprocess.Popen[bytes], spool: Spool, checker: CaptureChecker, batch: Batch
) -> None:
    checker.warm_up()
    while child.returncode is None:
        with suppress(subprocess.TimeoutExpired):
            child.wait(_POLL_SECONDS)
        for path in spool.new_logs(open_too=False):
            checker.take(path)
        batch.poll(0)
    for path in spool.new_logs(open_too=True):
        checker.take(path)
