"""What a kernel should store for one input, so that a run on a GPU can be held to it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from verifier.ir.module import Module
from verifier.replay.arguments import KernelInput, Number
from verifier.replay.global_memory import base_address, region_of
from verifier.replay.number_formats import size_of
from verifier.replay.stops import StopError
from verifier.replay.terms import ReplayTerms
from verifier.replay.trial import Trials

_MOST_ELEMENTS = 2048
_WIDEST_GAP = 16  # elements that are not written, and are still expected to stay as they were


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
        size = size_of(region.element)
        for addresses in _stretches(written[region_of(written) == number], size):
            data, poison, doubt = memory.load(addresses, region.element).planes()
            is_open = np.broadcast_to(poison | ~np.isfinite(doubt), data.shape)
            values = [None if skip else x for x, skip in zip(data.tolist(), is_open, strict=True)]
            stores.append(Stored(number, int(addresses[0] - base_address(number)) // size, values))
    return stores


def _stretches(written: NDArray[np.int64], size: int) -> Iterator[NDArray[np.int64]]:
    """Runs of addresses that cover the first of those written, such as one for each row."""
    ordered, left = np.unique(written), _MOST_ELEMENTS
    for run in np.split(ordered, np.flatnonzero(np.diff(ordered) > (_WIDEST_GAP + 1) * size) + 1):
        if len(run) and left:
            addresses = np.arange(run[0], run[-1] + 1, size)[:left]
            left -= len(addresses)
            yield addresses
