"""`run --target`: the GPU that the command sees, and which of its failures are then no error."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from verifier.core.findings import Report
from verifier.driver.problems.invocation import SettingsError
from verifier.driver.problems.running import STOPPED_EARLY
from verifier.driver.workers.processes import describe_exit
from verifier.targets import TARGETS
from verifier.tools.capture.injected import handover


class StandIn(NamedTuple):
    """A GPU that is not there. The injected modules answer from its `description`."""

    target: str
    description: Mapping[str, Any]


def known_stand_ins() -> dict[str, StandIn]:
    known = {}
    for target in TARGETS:
        for chip, gpu in target.gpus.items():
            name = f"{target.prefix}{chip}"
            facts = {
                "target": name,
                "torch_versions": dict(target.torch_versions),
                "torch_device": target.torch_device,
                "blas_handle": target.blas_handle,
            }
            known[name] = StandIn(name, gpu._asdict() | facts)
    return known


def stand_ins(words: Iterable[str]) -> list[StandIn]:
    """The GPUs that the values of `--target` name, each once."""
    known = known_stand_ins()
    names = [name.strip() for word in words for name in word.split(",")]
    for name in names:
        if name.lower() not in known:
            message = f"no target is named '{name}'"
            raise SettingsError(message, help=f"the targets are {', '.join(known)}")
    return [known[name] for name in dict.fromkeys(map(str.lower, names))]


def account_for_stops(
    stand_in: StandIn, events: Sequence[Mapping[str, Any]], status: int, report: Report
) -> str | None:
    """Count the tests that stopped early. Says how the command failed, if not through those."""

    def of_kind(kind: str) -> dict[str, str]:
        return {e.get("test", ""): e.get("error", "") for e in events if e["kind"] == kind}

    stops, failures = len(of_kind(handover.STOPPED)), of_kind(handover.BROKE)
    # A script may compare for itself, and exit with 1.
    if status == 1 and of_kind(handover.LAUNCHED) and not failures:
        stops = max(stops, 1)
    if stops:
        report.skipped[f"{STOPPED_EARLY}: {stand_in.target}"] += stops
    if status == 0 or (status > 0 and stops and not failures):
        return None
    how = f"{describe_exit(status)} for {stand_in.target}"
    if not failures:
        return how
    test, error = min(failures.items())
    others = f" (and {len(failures) - 1:,} more)" if len(failures) > 1 else ""
    return f"{how}, and not through a comparison: {test}{others} raised {error}"
