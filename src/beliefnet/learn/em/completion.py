"""Rows with their blanks drawn from the posterior, so that code for complete cases can use them."""

import numpy as np

from beliefnet.core.rows import Rows
from beliefnet.core.types import Flags, Floats, Indexes
from beliefnet.core.variable import Schema
from beliefnet.models.network import Network

_MOST_DRAWS = 500_000  # in a chunk of fewer rows than this, however heavy they are


def complete(
    rows: Rows, network: Network, copies: float, seed: int, showing: int | None = None
) -> Rows:
    """Each case with blanks is drawn `copies` times, and the draws share its weight.

    With `showing`, only the cases in which that variable is observed.
    """
    if showing is not None:
        slot, is_discrete = network.schema.slots[showing], network.schema.sizes[showing] > 0
        rows = rows.take(rows.codes[slot] >= 0 if is_discrete else ~np.isnan(rows.numbers[slot]))
    wanted = rows.weights * ~observed(rows).all(0) * copies
    wanted *= min(1.0, max(_MOST_DRAWS, len(rows)) / max(wanted.sum(), 1.0))
    draws = np.maximum(np.ceil(wanted - 1e-9), 1).astype(np.int64)
    origins = np.repeat(np.arange(len(rows)), draws)
    repeated = rows if len(origins) == len(rows) else rows.take(origins)
    drawn = network.engine.row_draws(repeated, np.random.default_rng([seed, rows.start]))
    return Rows(drawn.codes, drawn.numbers, (rows.weights / draws)[origins], rows.start)


def observed(rows: Rows) -> Flags:
    """A line for each variable, the discrete ones first."""
    return np.vstack([rows.codes >= 0, ~np.isnan(rows.numbers)])


def seen_together(rows: Rows, schema: Schema, variables: Indexes) -> Floats:
    """For each pair of `variables`, the weight of the rows that show both."""
    lines = schema.slots[variables] + len(rows.codes) * (schema.sizes[variables] == 0)
    seen = observed(rows)[lines]
    return (seen * rows.weights) @ seen.T
