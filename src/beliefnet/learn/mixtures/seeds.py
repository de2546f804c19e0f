"""A first, cheap clustering: a mixture in which each component's variables are independent."""

from typing import NamedTuple

import numpy as np

from beliefnet.core.rows import Rows
from beliefnet.core.types import Floats
from beliefnet.infer.shares import shares
from beliefnet.learn.em.loop import Stopping, run_em
from beliefnet.learn.graphs.features import Features

_STEPS = 10
_PRIOR_CASES = 4.0  # that follow the whole table, in each cluster
_SPREAD_CASES = 0.1  # the same for variances, which a cluster may have far below the table's
_SETTLED = 1e-4  # nats a case


class _Clusters(NamedTuple):
    log_weights: Floats
    probabilities: Floats  # clusters x uncommon states
    means: Floats  # clusters x continuous variables, in standard units
    variances: Floats


class Seeder:
    """A blank counts as the commonest state, which is enough for a start."""

    def __init__(self, rows: Rows, features: Features) -> None:
        from scipy.sparse import csr_array

        plain = np.flatnonzero(features.states >= 0)
        self._matrix = features.matrix[:, plain].astype(np.float64)
        entries = np.ones(len(plain)), (np.arange(len(plain)), features.owners[plain])
        self._owners = csr_array(entries, shape=(len(plain), len(features.sizes)))
        self._halves = 1 / features.sizes[features.owners[plain]]
        self._seen = ~np.isnan(rows.numbers.T)
        numbers = np.ma.masked_invalid(rows.numbers.T)
        self._numbers = np.ma.filled((numbers - numbers.mean(0)) / numbers.std(0), 0.0)

    def memberships(self, weights: Floats, count: int, rng: np.random.Generator) -> Floats:
        """Clusters x rows, started from rows that lie far apart."""
        if count == 1:
            return np.ones((1, len(weights)))
        base = (weights @ self._matrix + self._halves) / (weights.sum() + 1)

        def expect(clusters: _Clusters) -> tuple[Floats, float]:
            memberships, totals = shares(self._logs(clusters))
            return memberships, float(totals @ weights)

        def maximize(_: _Clusters, memberships: Floats) -> _Clusters:
            own = memberships * weights
            sizes, seen = own.sum(1), own @ self._seen + _SPREAD_CASES
            rates = (own @ self._matrix + _PRIOR_CASES * base) / (sizes[:, None] + _PRIOR_CASES)
            means = own @ self._numbers / seen
            variances = (own @ self._numbers**2 + _SPREAD_CASES) / seen - means**2
            return _Clusters(np.log((sizes + 1) / (sizes + 1).sum()), rates, means, variances)

        stopping = Stopping(_SETTLED * weights.sum(), _STEPS)
        run = run_em(self._start(weights, base, count, rng), expect, maximize, stopping)
        if run.stopped_early:
            raise KeyboardInterrupt
        return run.statistics

    def _start(
        self, weights: Floats, base: Floats, count: int, rng: np.random.Generator
    ) -> _Clusters:
        centres, distances = list[int](), np.full(len(weights), np.inf)
        for _ in range(count):
            chances = weights * (distances + 1e-3 if centres else 1.0)
            centres.append(rng.choice(len(weights), p=chances / chances.sum()))
            gaps = ((self._numbers - self._numbers[centres[-1]]) ** 2).sum(1)
            distances = np.minimum(distances, gaps)
        rates = 0.8 * base + 0.2 * self._matrix[centres].toarray()
        means = self._numbers[centres]
        return _Clusters(np.full(count, -np.log(count)), rates, means, np.ones(means.shape))

    def _logs(self, clusters: _Clusters) -> Floats:
        log_weights, rates, means, variances = clusters
        usual = np.log(np.maximum(1 - np.asarray(rates @ self._owners), 1e-12))
        odds = np.log(rates) - usual @ self._owners.T
        logs = (self._matrix @ odds.T).T + (log_weights + usual.sum(1))[:, None]
        if means.size:
            logs += (means / variances) @ self._numbers.T - (0.5 / variances) @ self._numbers.T**2
            logs -= 0.5 * (means**2 / variances + np.log(variances)) @ self._seen.T
        return np.ascontiguousarray(logs)
