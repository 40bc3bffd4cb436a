"""The op table. `families` defines each op once, and `meanings` has the words it does so in."""

from verifier.ops.families import (
    asynchronous,
    control,
    descriptors,
    dot,
    local,
    memory,
    memref,
    reduce,
    scalar,
    view,
)
from verifier.ops.spec import spec_of

__all__ = [
    "asynchronous",
    "control",
    "descriptors",
    "dot",
    "local",
    "memory",
    "memref",
    "reduce",
    "scalar",
    "spec_of",
    "view",
]
