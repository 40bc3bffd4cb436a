"""The replay's machine: what each primitive of `verifier.ops.meanings` does to numbers.

Importing a module registers its handlers.
"""

from verifier.replay.handlers import (  # noqa: F401
    accesses,
    arefs,
    asynchronous,
    collectives,
    constants,
    control,
    descriptors,
    dots,
    elementwise,
    local,
    memrefs,
    partitions,
    reindexing,
)
