"""The sufficient statistics of continuous values, in a form that large offsets cannot spoil."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from beliefnet.core.types import Flags, Floats, Indexes, for_kernel

_FEW_VALUES = 6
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
        if width <= _FEW_VALUES or width * width * length < _PRODUCTS_WORTH_A_MATRIX_CALL * count:
            from beliefnet.kernels.linear_leaves import group_moments

            found = cls.zeros(count, width)
            groups = np.zeros(length, np.int64) if groups is None else groups
            rows = for_kernel(values), for_kernel(weights), for_kernel(groups)
            group_moments(*rows, found.weights, found.means, found.scatters, found.means.copy())
            return found
        if groups is not None and count > 1:
            ends = np.bincount(groups, minlength=count).cumsum()
            members = np.split(np.argsort(groups, kind="stable"), ends[:-1])
            return cls.stacked([cls.of_rows(values[:, own], weights[own]) for own in members])
        origin = values[:, weights.argmax()]
        roots = np.sqrt(weights)
        scaled = values - origin[:, None]
        scaled *= roots
        total = weights.sum(keepdims=True)
        return cls.from_sums(total, (scaled @ roots)[None], (scaled @ scaled.T)[None], origin)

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
        from beliefnet.kernels.linear_leaves import pool_moments

        assert self.means.shape == other.means.shape
        pooled = self.weights.copy(), self.means.copy(), self.scatters.copy()
        pool_moments(*pooled, *map(for_kernel, (other.weights, other.means, other.scatters)))
        return Moments(*pooled)

    def __mul__(self, factors: float | Floats) -> "Moments":
        scatters = self.scatters * np.asarray(factors).reshape(-1, 1, 1)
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
