"""The op table. `families` defines each op once, and `meanings` has the words it does so in."""

from verifier.ops.families import (
    asynchronous,
    buffer_views,
    control,
    descriptors,
    dot,
    local,
    memory,
    memref,
    pairs,
    reduce,
    scalar,
    view,
)
from verifier.ops.spec import spec_of

__all__ = [
    "asynchronous",
    "buffer_views",
    "control",
    "descriptors",
    "dot",
    "local",
    "memory",
    "memref",
    "pairs",
    "reduce",
    "scalar",
    "spec_of",
    "view",
]
