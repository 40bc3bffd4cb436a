"""The answer to a question about a tensor's elements."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from verifier.core.assumptions import Assumption
from verifier.core.findings import Verdict


class ClaimWitness(NamedTuple):
    """An input on which a claim is false, and the one or two `elements` that show it.

    The elements depend on the `inputs`, and not on the `other_inputs`. `values` are what they hold,
    in words. `location` holds the first, if the claim has a layout.
    """

    inputs: Mapping[str, int]
    other_inputs: Mapping[str, int]
    elements: tuple[tuple[int, ...], ...]
    values: tuple[str, ...]
    location: Mapping[str, int]

    def notes(self) -> tuple[str, ...]:
        given = ", ".join(f"{name} = {number}" for name, number in self.inputs.items())
        held = " and ".join(
            f"element {list(element)} is {value}" if element else f"it is {value}"
            for element, value in zip(self.elements, self.values, strict=True)
        )
        place = ", ".join(f"{name} {number}" for name, number in self.location.items())
        return (
            f"{f'with {given}' if given else 'on every input'}: {held}",
            *([f"element {list(self.elements[0])} is in {place}"] if place else []),
        )

    def as_json(self) -> dict[str, Any]:
        return {
            "inputs": {**self.inputs, **self.other_inputs},
            "elements": [list(element) for element in self.elements],
            "values": list(self.values),
            "location": dict(self.location),
        }


class Decision(NamedTuple):
    """The verdict on one question.

    `reason` is one clause on why the claim is false or open. A proof names what it `assumed`.
    """

    verdict: Verdict
    reason: str = ""
    assumed: tuple[tuple[Assumption, str], ...] = ()
    witness: ClaimWitness | None = None


PROVED = Decision(Verdict.PROVED)


def undecided(reason: str) -> Decision:
    return Decision(Verdict.UNKNOWN, reason)
