"""The model of a buffer against a numpy array, on random views, writes and reads."""

from itertools import count
from random import Random

import numpy as np
import pytest

from verifier.replay.allocations import BufferView
from verifier.replay.lazy import Known
from verifier.replay.tensors import Tensor

SHAPE = (3, 4, 8)
POISON = -1


def random_view(random, view):
    """A view of one slot, and the position in the allocation of each of its elements."""
    slot = random.randrange(SHAPE[0])
    index = np.arange(np.prod(SHAPE)).reshape(SHAPE)[slot]
    view = view._replace(box=view.box.part((slot, 0, 0), (1, 4, 8), (1, 1, 1)).keeping((1, 2)))
    for _ in range(random.randrange(4)):
        row_bits, column_bits = (size.bit_length() - 1 for size in index.shape)
        kind = random.choice(("transpose", "reshape", "slice"))
        if kind == "transpose":
            index = index.T
            wiring = (*range(row_bits, row_bits + column_bits), *range(row_bits))
            view = view.reindexed(wiring, index.shape)
        elif kind == "reshape":
            index = index.reshape(1 << random.randrange(row_bits + column_bits + 1), -1)
            view = view.reindexed(tuple(range(row_bits + column_bits)), index.shape)
        else:
            sizes = tuple(max(size >> random.randrange(2), 1) for size in index.shape)
            top, left = (random.randint(0, n - m) for n, m in zip(index.shape, sizes, strict=True))
            index = index[top : top + sizes[0], left : left + sizes[1]]
            view = view._replace(box=view.box.part((top, left), sizes, (1, 1)))
    return view, index


def shown(tensor):
    data, poison, _ = tensor.planes()
    return np.where(poison, POISON, data).tolist()


@pytest.mark.parametrize("seed", range(20))
def test_views_read_what_views_wrote(seed):
    random, numbers = Random(seed), count()
    buffer = BufferView.holding(Known(Tensor(0, poison=True), SHAPE))
    expected, snapshots = np.full(np.prod(SHAPE), POISON), []
    for _ in range(40):
        view, index = random_view(random, buffer)
        assert view.allocation is buffer.base
        if random.random() < 0.4:
            expected[index] = np.fromiter(numbers, int, index.size).reshape(index.shape)
            view.write(None, Tensor(expected[index]))
        else:
            assert shown(view.read()) == expected[index].tolist()
            snapshots.append((view.contents, expected[index].tolist()))
    for contents, then in snapshots:
        assert shown(contents.whole()) == then
