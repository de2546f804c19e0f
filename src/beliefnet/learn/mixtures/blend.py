"""A mixture while it is learned, and its steps of EM."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from beliefnet.core.parallel import parallel_map
from beliefnet.core.rows import Rows
from beliefnet.core.types import Floats
from beliefnet.data.cases import Cases
from beliefnet.infer.shares import shares
from beliefnet.learn.em.loop import Run, Stopping, run_em

_NEGLIGIBLE = 1e-9  # a membership that is not worth counting


class Component(Protocol):
    """A network and its prior. Its statistics add up over chunks of weighted rows."""

    def log_likelihoods(self, rows: Rows) -> Floats: ...
    def statistics(self, rows: Rows) -> Any: ...
    def refitted(self, statistics: Any) -> Self: ...
    def log_prior(self, statistics: Any) -> float: ...


class Expected(NamedTuple):
    sizes: Floats  # the weight of the cases in each component
    statistics: list[Any]
    log_likelihood: float


@dataclass(frozen=True, eq=False)
class Blend:
    components: Sequence[Component]
    weights: Floats
    prior_sizes: Floats  # the imaginary cases behind the weights

    @classmethod
    def of(cls, components: Sequence[Component], sizes: Floats, prior_sizes: Floats) -> "Blend":
        pooled = sizes + prior_sizes
        return cls(components, pooled / pooled.sum(), prior_sizes)

    def memberships(self, rows: Rows) -> tuple[Floats, Floats]:
        """Components x rows, and each row's log-likelihood."""
        logs = parallel_map(lambda component: component.log_likelihoods(rows), self.components)
        with np.errstate(divide="ignore"):
            return shares(np.array(logs) + np.log(self.weights)[:, None])

    def fitted(self, cases: Cases, stopping: Stopping) -> Run["Blend", Expected]:
        def expect(blend: Blend) -> tuple[Expected, float]:
            found = cases.sum(_expected, blend)
            pairs = zip(blend.components, found.statistics, strict=True)
            prior = sum(component.log_prior(statistics) for component, statistics in pairs)
            prior += float(blend.prior_sizes @ np.log(np.maximum(blend.weights, 1e-300)))
            return found, found.log_likelihood + prior

        return run_em(self, expect, Blend._maximized, stopping)

    def _maximized(self, found: Expected) -> "Blend":
        pairs = zip(self.components, found.statistics, strict=True)
        return Blend.of([one.refitted(own) for one, own in pairs], found.sizes, self.prior_sizes)


def _expected(rows: Rows, blend: Blend) -> Expected:
    memberships, logs = blend.memberships(rows)
    weights = np.where(memberships > _NEGLIGIBLE, memberships * rows.weights, 0.0)
    statistics = parallel_map(
        lambda index: blend.components[index].statistics(rows.reweighted(weights[index])),
        range(len(weights)),
    )
    is_possible = logs > -np.inf
    return Expected(
        weights.sum(1), statistics, float(logs[is_possible] @ rows.weights[is_possible])
    )
