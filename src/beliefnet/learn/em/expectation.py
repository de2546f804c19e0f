"""The E-step: each node's expected statistics, exact for every row that allows it."""

from math import nan
from typing import NamedTuple

import numpy as np

from beliefnet.core.errors import LimitError
from beliefnet.core.moments import Statistics
from beliefnet.core.rows import Rows
from beliefnet.data.cases import Cases
from beliefnet.data.chunks import add
from beliefnet.learn.em.completion import complete, observed
from beliefnet.models.network import Network

_DRAWS = 20_000  # for rows that are too hard, where they are fewer than this
_MOST_COPIES = 20
_MOST_HALVINGS = 3


class Expected(NamedTuple):
    statistics: list[Statistics]
    log_likelihood: float  # of the possible rows; NaN if any row was sampled
    impossible: float  # the weight of the rows that the network rules out


def expected_statistics(network: Network, cases: Cases, seed: int = 0) -> Expected:
    return cases.sum(_expected, network, seed, _MOST_HALVINGS)


def _expected(rows: Rows, network: Network, seed: int, halvings: int) -> Expected:
    try:
        return _exact(rows, network)
    except LimitError:
        blanks = (~observed(rows)).sum(0)
    if not halvings or len(rows) == 1:
        return _sampled(rows, network, seed)
    easier, harder = map(rows.take, np.array_split(np.argsort(blanks, kind="stable"), 2))
    total: Expected = add(
        _expected(easier, network, seed, halvings - 1), _expected(harder, network, seed + 1, 0)
    )
    return total


def _exact(rows: Rows, network: Network) -> Expected:
    statistics, logs = network.engine.expected_statistics(rows)
    is_possible = logs > -np.inf
    weights = rows.weights
    log_likelihood = (weights * np.where(is_possible, logs, 0.0)).sum()
    return Expected(statistics, float(log_likelihood), float(weights[~is_possible].sum()))


def _sampled(rows: Rows, network: Network, seed: int) -> Expected:
    copies = np.clip(_DRAWS // max(rows.weights.sum(), 1.0), 1, _MOST_COPIES)
    return _exact(complete(rows, network, copies, seed), network)._replace(log_likelihood=nan)
