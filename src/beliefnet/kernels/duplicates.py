"""Finding equal rows."""

import numpy as np
from numpy.typing import NDArray

from beliefnet.kernels.compile import kernel

_MIX = np.uint64(0x9E3779B97F4A7C15)


@kernel(borrows=True)
def pack(codes: NDArray[np.int16], shift: int, word: NDArray[np.uint64]) -> None:
    """Put one variable's codes, counted from the blank, into a word of each row's key."""
    for row in range(len(codes)):
        word[row] |= np.uint64(codes[row] + 1) << np.uint64(shift)


@kernel(borrows=True)
def merge_equal_keys(
    keys: NDArray[np.uint64],
    weights: NDArray[np.float64],
    slots: NDArray[np.int32],
    totals: NDArray[np.float64],
    hashes: NDArray[np.uint64],
) -> None:
    """Add each row's weight to `totals` at the first row with the same words x rows `keys`.

    `slots` are all -1, and a power of two that is more than the rows. `hashes` get one byte each.
    """
    mask = np.uint64(len(slots) - 1)
    for row in range(len(weights)):
        mixed = np.uint64(0)
        for word in range(len(keys)):
            mixed = (mixed ^ keys[word, row]) * _MIX
            mixed ^= mixed >> np.uint64(32)
        mixed *= _MIX
        hashes[row] = mixed >> np.uint64(56)
        slot = (mixed >> np.uint64(24)) & mask
        while True:
            if slots[slot] < 0:
                slots[slot] = row
            first = slots[slot]
            difference = np.uint64(0)
            for word in range(len(keys)):
                difference |= keys[word, first] ^ keys[word, row]
            if difference == 0:
                break
            slot = (slot + np.uint64(1)) & mask
        totals[first] += weights[row]
