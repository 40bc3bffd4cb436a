"""Bank conflicts: how many rounds shared memory takes to serve an instruction.

Memory is a row of banks, each 4 bytes wide, and word `w` lies in bank `w % banks`. A warp's
instruction is served one group of lanes at a time. In a round each bank gives one word, to all the
lanes that want it. So with 32 banks, where lane `l` reads 4 bytes:

    at byte    banks used   rounds
    4 * l      32           1
    8 * l      16           2, "a 2-way conflict"
    128 * l    1            32
    0          1            1
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from verifier.encodings.gf2 import identity, log2
from verifier.rules.lowering.threads import table_of
from verifier.rules.lowering.values import Array
from verifier.targets.target import Banks

WORD = 4
WIDEST = 16  # a wider access becomes several instructions


class Transfer(NamedTuple):
    """One instruction: each of `threads` gives one of `starts`, an address of `width` bytes.

    A matrix instruction has a thread for each row, whichever lanes get the row's data.
    """

    threads: Array
    starts: Array
    width: int
    is_matrix: bool = False


class Accesses(NamedTuple):
    """The loads of an op, or its stores. Each warp runs `instructions` of them.

    All warps together take `rounds`, and would take `fewest_rounds` with no conflict. The worst
    group of lanes takes `ways` rounds.
    """

    instructions: int
    width: int
    is_matrix: bool
    ways: int
    rounds: int
    fewest_rounds: int


def served(
    transfers: Iterable[Transfer], is_load: bool, banks: Banks, warp_size: int
) -> Accesses | None:
    """The rounds in which the banks serve these `transfers`, or None if there are none."""
    parts = [
        transfer._replace(starts=transfer.starts + at, width=min(transfer.width - at, WIDEST))
        for transfer in transfers
        for at in range(0, transfer.width, WIDEST)
    ]
    if not parts:
        return None
    rounds = np.concatenate([_rounds(part, is_load, banks, warp_size) for part in parts])
    width, is_matrix = max(part.width for part in parts), any(part.is_matrix for part in parts)
    return Accesses(len(parts), width, is_matrix, int(rounds.max()), int(rounds.sum()), len(rounds))


def _rounds(transfer: Transfer, is_load: bool, banks: Banks, warp_size: int) -> Array:
    """For each group of lanes, the most distinct words that it wants of one bank."""
    words_each = -(-transfer.width // WORD)
    steps = identity(log2(min(banks.number // words_each, warp_size)))
    if is_load and transfer.width == WIDEST and not transfer.is_matrix:
        steps = banks.wide_load_lanes or steps
    leaders = (transfer.threads[:, None] ^ table_of(steps)).min(axis=1)
    _, groups = np.unique(leaders, return_inverse=True)
    words = transfer.starts[:, None] // WORD + np.arange(words_each)
    stride = (int(words.max()) // banks.number + 1) * banks.number
    wanted = np.unique(groups[:, None] * stride + words)
    in_bank = wanted // stride * banks.number + wanted % banks.number
    counts = np.bincount(in_bank, minlength=(int(groups.max()) + 1) * banks.number)
    return np.asarray(counts.reshape(-1, banks.number).max(axis=1))
