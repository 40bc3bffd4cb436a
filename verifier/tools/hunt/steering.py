"""Steers a hunt toward the kernels that make rarely seen passes and lowerings do something."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

ROUND = 64  # kernels. The weights lag a round behind, so that workers never wait for one another.
_LEAST, _MOST, _MEMORY = 0.6, 2.0, 0.95


@dataclass
class Steering:
    """How many `kernels` of one seed are done, and what they have taught.

    `seen` counts the kernels that gave each pass or op work. A kernel earns more the rarer its
    work is, and `earnings` has the running mean of each trait; under "", that of all kernels.
    `weights` are those of this round and the next.
    """

    kernels: int = 0
    seen: dict[str, int] = field(default_factory=dict)
    earnings: dict[str, float] = field(default_factory=dict)
    weights: list[dict[str, float]] = field(default_factory=lambda: [{}, {}])

    def weights_for(self, number: int) -> dict[str, float] | None:
        """None until the kernels that they depend on are done."""
        ahead = number // ROUND - self.kernels // ROUND
        return self.weights[ahead] if ahead < len(self.weights) else None

    def learn(self, traits: Iterable[str], work: Iterable[str]) -> None:
        self.kernels += 1
        earned = 0.0
        for name in sorted(work):
            self.seen[name] = self.seen.get(name, 0) + 1
            earned += (self.kernels / self.seen[name]) ** 0.5
        for trait in ("", *sorted(traits)):
            mean = self.earnings.get(trait, earned)
            self.earnings[trait] = _MEMORY * mean + (1 - _MEMORY) * earned
        if self.kernels % ROUND == 0:
            usual = self.earnings[""] or 1.0
            weights = {t: min(max(e / usual, _LEAST), _MOST) for t, e in self.earnings.items()}
            self.weights = [self.weights[1], weights]
