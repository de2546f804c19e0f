"""Coded cases, wherever their rows live."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from beliefnet.core.parallel import parallel_map
from beliefnet.core.rows import Rows
from beliefnet.core.types import Floats
from beliefnet.core.variable import Schema
from beliefnet.data.column import Column

Total = TypeVar("Total")


def add(left: Any, right: Any) -> Any:
    """The sum of two numbers or arrays, or of two tuples or lists of them, part by part."""
    if isinstance(left, tuple | list):
        parts = [add(one, other) for one, other in zip(left, right, strict=True)]
        return left._make(parts) if hasattr(left, "_make") else type(left)(parts)
    return left + right


class Cases:
    """Learners reach rows only through `sum`, `derive` and `sample`.

    The functions given to them, and their arguments, must be picklable and free of side effects:
    they may run in another process, and more than once.
    """

    def __init__(self, schema: Schema, chunks: Sequence[Rows], columns: Sequence[Column] = ()):
        self.schema = schema
        self.columns = tuple(columns) or tuple(map(Column.of, schema))
        self._chunks = tuple(chunks)

    @property
    def resident(self) -> Rows | None:
        """All rows, when they are one chunk in this process."""
        return self._chunks[0] if len(self._chunks) == 1 else None

    def sum(self, function: Callable[..., Total], *arguments: Any) -> Total:
        """`function(rows, *arguments)` added over the chunks, in a fixed order."""
        total, *others = parallel_map(lambda rows: function(rows, *arguments), self._chunks)
        for other in others:
            total = add(total, other)
        return total

    def derive(
        self, function: Callable[..., Rows], *arguments: Any, schema: Schema | None = None
    ) -> "Cases":
        """The cases `function(rows, *arguments)`: reweighted, completed, or with other columns."""
        chunks = parallel_map(lambda rows: function(rows, *arguments), self._chunks)
        return Cases(schema or self.schema, chunks, self.columns)

    def sample(self, most: int, seed: int) -> Rows:
        """All rows, or about `most` drawn at random, in this process."""
        rows = Rows(
            np.hstack([chunk.codes for chunk in self._chunks]),
            np.hstack([chunk.numbers for chunk in self._chunks]),
            np.hstack([chunk.weights for chunk in self._chunks]),
        )
        if len(rows) <= most:
            return rows
        return rows.take(np.sort(np.random.default_rng(seed).choice(len(rows), most, False)))

    @property
    def total(self) -> float:
        """The sum of the weights."""
        return self.sum(_weight)

    @property
    def blank_weights(self) -> Floats:
        """For each variable, the weight of the rows where it is blank."""
        return self.sum(_blank_weights, self.schema)


def _weight(rows: Rows) -> float:
    return float(rows.weights.sum())


def _blank_weights(rows: Rows, schema: Schema) -> Floats:
    result = np.zeros(len(schema))
    result[schema.discrete] = [rows.weights[line < 0].sum() for line in rows.codes]
    result[schema.continuous] = [rows.weights[np.isnan(line)].sum() for line in rows.numbers]
    return result
