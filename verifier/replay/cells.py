"""What a run has written to global memory, by address."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from verifier.replay.number_formats import Array

_LARGE = 2**14  # a run has room for few such layers, and merging them would copy their planes


class Contents(NamedTuple):
    """For each cell: its bits, poison and doubt, and the index of its store, or -1 for none."""

    bits: Array
    poison: Array
    doubt: Array
    writes: Array


class _Layer(NamedTuple):
    """The contents of some cells, whose `addresses` ascend."""

    addresses: Array
    contents: Contents


class Cells:
    """The written cells of global memory, in layers with the latest on top.

    Only layers of about one size are merged, so that a store does not copy all earlier stores.
    """

    def __init__(self) -> None:
        self._layers: list[_Layer] = []

    def write(self, addresses: Array, contents: Contents) -> None:
        """Put `contents` at `addresses`. Of two lanes with one address, the later counts."""
        layer = _latest(addresses, contents)
        while self._layers and len(self._layers[-1].addresses) <= min(
            2 * len(layer.addresses), _LARGE
        ):
            below = self._layers.pop()
            planes = map(np.concatenate, zip(below.contents, layer.contents, strict=True))
            layer = _latest(np.concatenate([below.addresses, layer.addresses]), Contents(*planes))
        self._layers.append(layer)

    def read(self, addresses: Array) -> Contents | None:
        """What was written at `addresses`, or None if no write reached any of them."""
        found, shape = None, addresses.shape
        low, high = (addresses.min(), addresses.max()) if addresses.size else (0, -1)
        for own, contents in self._layers:
            if own[0] > high or own[-1] < low:
                continue
            places = np.minimum(np.searchsorted(own, addresses), len(own) - 1)
            is_here = own[places] == addresses
            if is_here.any():
                found = found or Contents(
                    np.zeros(shape, np.int64),
                    np.zeros(shape, bool),
                    np.zeros(shape),
                    np.full(shape, -1),
                )
                for plane, written in zip(found, contents, strict=True):
                    np.copyto(plane, written[places], where=is_here)
        return found


def _latest(addresses: Array, contents: Contents) -> _Layer:
    if (addresses[1:] > addresses[:-1]).all():
        return _Layer(addresses, contents)
    order = np.argsort(addresses, kind="stable")
    latest = order[np.append(np.diff(addresses[order]) != 0, True)]
    return _Layer(addresses[latest], Contents(*(plane[latest] for plane in contents)))
