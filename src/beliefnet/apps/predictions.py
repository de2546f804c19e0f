"""A table of predictions that people can read and join to their records."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from beliefnet.models.batches import chunk_marginals
from beliefnet.models.model import Model


def prediction_tables(
    model: Model, cases: Any, target: str, unknown: str
) -> Iterator[pl.DataFrame]:
    """Chunk by chunk: each row's identifiers (else its number), prediction and probabilities."""
    index, states = model.schema.index(target), model.states(target)
    start = 1
    records = model.records(cases, unknown, ignore=[target])
    for identifiers, marginals in records.stream(chunk_marginals, model, index):
        count = len(marginals)
        columns = identifiers.get_columns() or [pl.Series("row", range(start, start + count))]
        start += count
        best = pl.Series(states).gather(marginals.argmax(axis=1)) if states else marginals[:, 0]
        columns.append(pl.Series(f"predicted {target}", best))
        columns += [pl.Series(f"P({target}={s})", marginals[:, k]) for k, s in enumerate(states)]
        yield pl.DataFrame(columns)
