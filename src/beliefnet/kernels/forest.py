"""Complete rows pass through all the trees of a network, many rows to an instruction."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from beliefnet.kernels.compile import kernel

Floats = NDArray[np.float64]
Indexes = NDArray[np.int64]
Codes = NDArray[np.int16]

LANES = 4  # copies of each count, so that neighbouring rows need not wait for each other


class Splits(NamedTuple):
    """All trees' splits, end to end. A tree's `i`-th moves rows from `sources[i]` to leaf `i + 1`.

    The rows that move are those where `variables[i]` has `states[i]`, or, for a negative entry,
    any state but `~states[i]`.
    """

    starts: Indexes
    sources: Indexes
    variables: Indexes
    states: Indexes


@kernel(inner=True, borrows=True)
def _find_leaves(codes: Codes, splits: Splits, child: int, start: int, leaves: Codes) -> None:
    for row in range(len(leaves)):
        leaves[row] = 0
    for split in range(splits.starts[child], splits.starts[child + 1]):
        line = codes[splits.variables[split], start : start + len(leaves)]
        source, leaf = np.int16(splits.sources[split]), np.int16(split - splits.starts[child] + 1)
        state = np.int16(max(splits.states[split], ~splits.states[split]))
        negated = splits.states[split] < 0
        for row in range(len(leaves)):
            moves = (leaves[row] == source) & ((line[row] == state) != negated)
            leaves[row] = leaf if moves else leaves[row]


@kernel(borrows=True)
def add_log_likelihoods(
    codes: Codes,
    splits: Splits,
    sizes: Indexes,
    cell_starts: Indexes,
    logs: Floats,
    scratch: Codes,
    out: Floats,
) -> None:
    """`logs` holds each tree's leaves x states, from `cell_starts`."""
    for start in range(0, len(out), len(scratch)):
        part = out[start : start + len(scratch)]
        leaves = scratch[: len(part)]
        for child in range(len(sizes)):
            _find_leaves(codes, splits, child, start, leaves)
            own, line, size = logs[cell_starts[child] :], codes[child, start:], sizes[child]
            for row in range(len(part)):
                part[row] += own[np.uint32(leaves[row] * size + line[row])]


@kernel(borrows=True)
def add_counts(
    codes: Codes,
    splits: Splits,
    sizes: Indexes,
    cell_starts: Indexes,
    rows: Indexes,
    weights: Floats,
    leaves: Codes,
    out: Floats,
) -> None:
    """Count only `rows`, whose `weights` are given, into `out`: cells x `LANES`, laid flat."""
    start = len(leaves) * 0  # a literal 0 would compile `_find_leaves` again
    for child in range(len(sizes)):
        _find_leaves(codes, splits, child, start, leaves)
        own, line, size = out[LANES * cell_starts[child] :], codes[child], sizes[child]
        for index in range(len(rows)):
            row = np.uint64(rows[index])
            cell = leaves[row] * size + line[row]
            own[np.uint64(LANES * cell + (index & (LANES - 1)))] += weights[index]
