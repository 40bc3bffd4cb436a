"""What a kernel should store for one input, so that a run on a GPU can be held to it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from verifier.ir.module import Module
from verifier.replay.arguments import KernelInput, Number
from verifier.replay.global_memory import base_address, region_of
from verifier.replay.number_formats import size_of
from verifier.replay.stops import StopError
from verifier.replay.terms import ReplayTerms
from verifier.replay.trial import Trials

_MOST_ELEMENTS = 2048


class Stored(NamedTuple):
    """The elements of an argument's buffer, from index `first` on. None stands for any value."""

    argument: int
    first: int
    values: list[Number | None]


def expected_stores(module: Module, function: str, given: KernelInput) -> list[Stored]:
    """The start of what is written to each buffer. Empty if the input cannot be replayed."""
    try:
        memory = Trials(module, module, function, ReplayTerms()).memory_after(given)
    except StopError:
        return []
    written = np.concatenate([np.zeros(0, np.int64), *(w.addresses for w in memory.writes)])
    stores = []
    for number, region in memory.regions.items():
        if len(own := written[region_of(written) == number]):
            size = size_of(region.element)
            addresses = np.arange(own.min(), own.max() + 1, size)[:_MOST_ELEMENTS]
            data, poison, doubt = memory.load(addresses, region.element).planes()
            is_open = np.broadcast_to(poison | ~np.isfinite(doubt), data.shape)
            values = [None if skip else x for x, skip in zip(data.tolist(), is_open, strict=True)]
            stores.append(Stored(number, int(own.min() - base_address(number)) // size, values))
    return stores
