"""What is believed about one variable."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from math import exp, sqrt
from typing import Any

import numpy as np

from beliefnet.core.engine import Normals
from beliefnet.core.errors import InputError
from beliefnet.core.types import Floats
from beliefnet.core.variable import Variable

_FEW_FOR_THREADS = 4096  # numbers
_HALVINGS = 200  # enough to close any interval of doubles that arises


class DiscreteBelief(Mapping[str, float]):
    """A probability for each state. Estimates also have `standard_errors`, by state."""

    def __init__(
        self, variable: Variable, probabilities: Floats, errors: Floats | None = None
    ) -> None:
        self._variable = variable
        self.probabilities = probabilities
        self._errors = errors

    @property
    def states(self) -> tuple[str, ...]:
        return self._variable.labels

    @property
    def best(self) -> str:
        """The most probable state."""
        return self.states[int(self.probabilities.argmax())]

    @property
    def standard_errors(self) -> dict[str, float]:
        errors = np.zeros(len(self)) if self._errors is None else self._errors
        return dict(zip(self.states, errors.tolist(), strict=True))

    def __getitem__(self, state: object) -> float:
        return float(self.probabilities[self._variable.code(state)])

    def __contains__(self, state: object) -> bool:
        return self._variable.find(state) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(self.states)

    def __len__(self) -> int:
        return self._variable.size

    def __repr__(self) -> str:
        return repr(self.to_dict())

    def to_dict(self) -> dict[str, float]:
        return dict(zip(self.states, self.probabilities.tolist(), strict=True))


def moments_of(weights: Floats, means: Floats, variances: Floats) -> tuple[float, float]:
    """The mean and the variance of a mixture; exact where all its means are the same."""
    origin = means[weights.argmax()]
    mean = origin + _mixed(means - origin, weights)
    gaps = means - mean
    return float(mean), max(float(_mixed(variances + gaps * gaps, weights)), 0.0)


def _mixed(values: Floats, weights: Floats) -> Any:
    """`values @ weights`, but never on NumPy's own threads, which can take long to wake."""
    if values.size < _FEW_FOR_THREADS:
        return values.dot(weights)
    return np.einsum("...k,k", values, weights)


def squared_hellinger(one: tuple[float, float], other: tuple[float, float]) -> float:
    """Between two normals, each a mean and a variance."""
    gap, spread = one[0] - other[0], one[1] + other[1]
    if spread <= 0:
        return float(gap != 0)
    return 1 - sqrt(2 * sqrt(one[1]) * sqrt(other[1]) / spread) * exp(-gap * gap / spread / 4)


class ContinuousBelief:
    """A mixture of normals, some of which may be single points."""

    def __init__(self, normals: Normals, standard_error: float = 0.0) -> None:
        self._normals = normals
        self.mean, self.variance = moments_of(*normals)
        self.standard_error = standard_error  # of an estimated mean

    @cached_property
    def weights(self) -> Floats:
        return self._normals.weights[self._normals.weights > 0]

    @cached_property
    def means(self) -> Floats:
        return self._normals.means[self._normals.weights > 0]

    @cached_property
    def sds(self) -> Floats:
        return np.sqrt(np.maximum(self._normals.variances[self._normals.weights > 0], 0.0))

    @property
    def sd(self) -> float:
        return sqrt(self.variance)

    def density(self, x: Any) -> Any:
        """The density at a number, or at each of an array; infinite at a point mass."""
        gaps = np.asarray(x, dtype=np.float64)[..., None] - self.means
        sds = np.where(self.sds > 0, self.sds, 1.0)
        bells = np.exp(-0.5 * (gaps / sds) ** 2) / (sds * np.sqrt(2 * np.pi))
        return np.where(self.sds > 0, bells, np.where(gaps == 0, np.inf, 0.0)) @ self.weights

    def cdf(self, x: Any) -> Any:
        """The probability of `x` or less."""
        from scipy.special import ndtr

        gaps = np.asarray(x, dtype=np.float64)[..., None] - self.means
        if self.sds.all():
            return _mixed(ndtr(gaps / self.sds), self.weights)
        smooth = ndtr(gaps / np.where(self.sds > 0, self.sds, 1.0))
        return _mixed(np.where(self.sds > 0, smooth, gaps >= 0), self.weights)

    def quantile(self, level: Any) -> Any:
        """The least value whose `cdf` reaches `level`, a number or an array between 0 and 1."""
        from scipy.special import ndtri

        levels = np.asarray(level, dtype=np.float64)
        if not ((levels > 0) & (levels < 1)).all():
            raise InputError(f"A quantile's level must be between 0 and 1, not {level!r}.")
        # The mixture's quantile lies between its components' own.
        own = self.means + self.sds * ndtri(levels)[..., None]
        low, high = own.min(axis=-1), own.max(axis=-1)
        high = np.where(self.cdf(low) >= levels, low, high)
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            if ((middle <= low) | (middle >= high)).all():
                break
            reached = self.cdf(middle) >= levels
            low, high = np.where(reached, low, middle), np.where(reached, middle, high)
        return high[()]

    def __repr__(self) -> str:
        return f"mean {self.mean:.6g}, sd {self.sd:.6g}"

    def to_dict(self) -> dict[str, float]:
        return {"mean": self.mean, "sd": self.sd}
