"""What a family says about the target of each case, when fitted without that case's fold."""

from collections.abc import Sequence
from math import prod

import numpy as np

from beliefnet.core.rows import Rows
from beliefnet.core.types import Floats
from beliefnet.core.variable import Schema
from beliefnet.learn.smoothing import backoff_levels, backoff_prior

_FEW_CASES = 5_000  # below this, more folds are worth their cost
_LARGEST_TABLE = 100_000  # cells


class Folds:
    """`rows` show the target. `filled` has their other blanks drawn without a look at it."""

    def __init__(self, schema: Schema, target: int, rows: Rows, filled: Rows, seed: int) -> None:
        self.schema, self.target = schema, target
        rng = np.random.default_rng(seed)
        self._count = 10 if rows.weights.sum() < _FEW_CASES else 4
        if (rows.weights == np.rint(rows.weights)).all():  # a row may stand for many equal cases
            shares = rng.multinomial(rows.weights.astype(np.int64), [1 / self._count] * self._count)
            origins, self._folds = np.nonzero(shares)
            self.weights: Floats = shares[origins, self._folds].astype(np.float64)
        else:
            origins, self._folds = np.arange(len(rows)), rng.integers(self._count, size=len(rows))
            self.weights = rows.weights
        self._shown = rows.take(origins).codes >= 0
        self._codes = filled.take(origins).codes
        classes = self._codes[schema.slots[target]].astype(np.int64)
        self._truths = classes * len(origins) + np.arange(len(origins))

    def cells(self, family: Sequence[int]) -> int:
        return int(prod(self.schema.sizes[list(family)].tolist()))

    def fits(self, family: Sequence[int]) -> bool:
        return self.cells(family) <= _LARGEST_TABLE

    def votes(self, child: int, parents: Sequence[int]) -> Floats:
        """Classes x cases: log P(the child's value | its parents' values) under each class."""
        family = [*parents, child]
        sizes, slots = self.schema.sizes[family].tolist(), self.schema.slots
        cells = others = self._folds
        for member, size in zip(family, sizes, strict=True):
            cells = cells * size + self._codes[slots[member]]
            if member != self.target:
                others = others * size + self._codes[slots[member]]
        shown = self._shown[slots[child]]
        counts = np.bincount(cells, self.weights * shown, self._count * prod(sizes))
        by_fold = counts.astype(np.float64).reshape(self._count, *sizes)
        whole = by_fold.sum(0)
        pooled = np.maximum(whole - by_fold, 0)
        pooled += backoff_prior(pooled, backoff_levels(whole))
        logs = np.log(pooled / pooled.sum(-1, keepdims=True))
        by_class = np.moveaxis(logs, 1 + family.index(self.target), 0)
        votes = by_class.reshape(len(by_class), -1).take(others, axis=1)
        return votes if shown.all() else votes * shown

    def log_posteriors(self, votes: Floats) -> Floats:
        """Of each case's own class, from the sum of all families' votes."""
        gaps = votes - votes.max(0)
        own = gaps.ravel()[self._truths]
        return own - np.log(np.exp(gaps, out=gaps).sum(0))
