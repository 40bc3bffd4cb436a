"""What each op does in a run. Importing a module registers its handlers."""

from verifier.replay.handlers import (
    accesses,
    collectives,
    constants,
    control,
    descriptors,
    dots,
    elementwise,
    local,
    partitions,
    views,
)

__all__ = [
    "accesses",
    "collectives",
    "constants",
    "control",
    "descriptors",
    "dots",
    "elementwise",
    "local",
    "partitions",
    "views",
]
