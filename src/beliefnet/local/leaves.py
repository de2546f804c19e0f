"""The distributions in the leaves of a partition, and their sufficient statistics."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from beliefnet.core.types import Floats


@dataclass(frozen=True, eq=False)
class Categorical:
    """Statistics: counts, leaves x states."""

    probabilities: Floats  # leaves x states

    @property
    def parameter_count(self) -> int:
        leaves, states = self.probabilities.shape
        return int(leaves * (states - 1))


@dataclass(frozen=True, eq=False)
class Linear:
    """Normal around `intercept + slopes . regressors`.

    Statistics: for each leaf, the weighted sum of z z' with z = (1, *regressors, child).
    """

    intercepts: Floats  # leaves
    slopes: Floats  # leaves x regressors
    sds: Floats  # leaves

    @property
    def parameter_count(self) -> int:
        return int(np.size(self.slopes) + 2 * len(self.sds))


Leaves: TypeAlias = Categorical | Linear
