"""The sufficient statistics of continuous values, in a form that large offsets cannot spoil."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from beliefnet.core.types import Flags, Floats, Indexes

_PRODUCTS_WORTH_A_MATRIX_CALL = 20_000


@dataclass(frozen=True, eq=False)
class Moments:
    """For each group of cases: its weight, its mean, and the sum of products about that mean.

    `a + b` pools cases group by group, and `a * k` multiplies their weights.
    """

    weights: Floats  # groups
    means: Floats  # groups x values
    scatters: Floats  # groups x values x values

    @classmethod
    def zeros(cls, count: int, width: int) -> "Moments":
        return cls(np.zeros(count), np.zeros((count, width)), np.zeros((count, width, width)))

    @classmethod
    def from_sums(
        cls, weights: Floats, sums: Floats, products: Floats, origins: Floats
    ) -> "Moments":
        """From weighted sums of `z - origin` and of its outer products."""
        shifts = sums / _divisors(weights)[:, None]
        return cls(weights, origins + shifts, products - sums[:, :, None] * shifts[:, None, :])

    @classmethod
    def of_rows(
        cls, values: Floats, weights: Floats, groups: Indexes | None = None, count: int = 1
    ) -> "Moments":
        """From values x rows with no blanks, where each row is in one of `count` groups."""
        width, length = values.shape
        if length == 0:
            return cls.zeros(count, width)
        if groups is None or count == 1:
            origin = values[:, weights.argmax()]
            roots = np.sqrt(weights)
            scaled = values - origin[:, None]
            scaled *= roots
            total = weights.sum(keepdims=True)
            return cls.from_sums(total, (scaled @ roots)[None], (scaled @ scaled.T)[None], origin)
        if width > 6 and width * width * length > _PRODUCTS_WORTH_A_MATRIX_CALL * count:
            ends = np.bincount(groups, minlength=count).cumsum()
            members = np.split(np.argsort(groups, kind="stable"), ends[:-1])
            return cls.stacked([cls.of_rows(values[:, own], weights[own]) for own in members])
        from beliefnet.kernels.moments import add_products

        sums, origins = cls.zeros(count, width), np.zeros((count, width))
        totals = (sums.weights, sums.means, sums.scatters)
        values, weights = (np.require(one, requirements=["C", "W"]) for one in (values, weights))
        add_products(values, weights, np.require(groups, requirements=["C", "W"]), *totals, origins)
        return cls.from_sums(*totals, origins)

    @classmethod
    def stacked(cls, parts: Sequence["Moments"]) -> "Moments":
        """The groups of all parts, end to end."""
        return cls(
            np.concatenate([part.weights for part in parts]),
            np.concatenate([part.means for part in parts]),
            np.concatenate([part.scatters for part in parts]),
        )

    @property
    def width(self) -> int:
        return int(self.means.shape[1])

    @property
    def covariances(self) -> Floats:
        return self.scatters / _divisors(self.weights)[:, None, None]

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, groups: slice | Indexes | Flags) -> "Moments":
        return Moments(self.weights[groups], self.means[groups], self.scatters[groups])

    def __add__(self, other: "Moments") -> "Moments":
        weights = self.weights + other.weights
        share = other.weights / _divisors(weights)
        gaps = other.means - self.means
        means = np.where(  # from the heavier side, so that an empty group changes no bit
            share[:, None] <= 0.5,
            self.means + share[:, None] * gaps,
            other.means - (self.weights / _divisors(weights))[:, None] * gaps,
        )
        between = ((self.weights * share)[:, None] * gaps)[:, :, None] * gaps[:, None, :]
        return Moments(weights, means, self.scatters + other.scatters + between)

    def __mul__(self, factors: float | Floats) -> "Moments":
        scatters = self.scatters * np.reshape(factors, (-1, 1, 1))
        return Moments(self.weights * factors, self.means, scatters)

    def select(self, columns: Sequence[int] | Indexes) -> "Moments":
        """The same groups, with only these values."""
        kept = np.asarray(columns, dtype=np.int64)
        return Moments(self.weights, self.means[:, kept], self.scatters[:, kept[:, None], kept])

    def merged(self, groups: Indexes | None = None, count: int = 1) -> "Moments":
        """Group `i` pooled into `groups[i]`; by default, all into one."""
        groups = np.zeros(len(self), dtype=np.int64) if groups is None else groups
        pooled = Moments.of_rows(self.means.T, self.weights, groups, count)
        np.add.at(pooled.scatters, groups, self.scatters)
        return pooled


Statistics: TypeAlias = Floats | Moments
"""Of one node: counts for categorical leaves, moments for linear ones."""


def _divisors(weights: Floats) -> Floats:
    return np.where(weights > 0, weights, 1.0)
