"""An expert's mixed network as a weighted list of discrete states, each with one Gaussian."""

from dataclasses import replace
from functools import cached_property
from math import prod

import numpy as np

from beliefnet.core.limits import check_limit
from beliefnet.core.moments import Moments
from beliefnet.core.rows import Evidence
from beliefnet.core.types import Codes, Floats, Indexes
from beliefnet.core.variable import Schema
from beliefnet.local.leaves import Linear
from beliefnet.local.partitioned import PartitionedNode
from beliefnet.local.table import Table
from beliefnet.models.network import Network

_MOST_SCENARIOS = 8192
_MOST_COVARIANCES = 20_000_000  # numbers held for all scenarios together
_MOST_CONTINUOUS = 12_000


class Scenarios:
    """Every combination of the discrete states where they are few, else a fixed sample of them.

    Variables that the expert leaves out are independent: uniform, or normal as given.
    """

    def __init__(self, schema: Schema, expert: Network | None, means: Floats, variances: Floats):
        self._schema, self._expert = schema, expert
        self._default_means, self._default_variances = means, variances

    @property
    def codes(self) -> Codes:
        """Discrete variables x scenarios."""
        return self._listed[0]

    @property
    def weights(self) -> Floats:
        return self._listed[1]

    def joint(self, variables: list[int]) -> Floats:
        """The exact probabilities of some discrete variables, with an axis for each."""
        sizes = self._schema.sizes[variables].tolist()
        if self._expert is None:
            return np.full(sizes, 1 / prod(sizes))
        return self._discrete.joint([self._schema.names[variable] for variable in variables])

    def moments(self, slots: Indexes, groups: Indexes, count: int) -> Moments:
        """Of the continuous variables in `slots`, with each scenario in one of `count` groups."""
        from scipy.sparse import csc_array

        means, covariances = self._gaussians
        pooled = Moments.of_rows(means.T[slots], self.weights, groups, count)
        within = covariances.reshape(len(means), -1).take(
            (slots[:, None] * means.shape[1] + slots).ravel(), axis=1
        )
        members = csc_array(
            (self.weights, groups, np.arange(len(groups) + 1)), (count, len(groups))
        )
        return replace(
            pooled, scatters=pooled.scatters + (members @ within).reshape(pooled.scatters.shape)
        )

    def variances(self) -> Floats:
        """Of each continuous variable, over all scenarios."""
        means, covariances = self._gaussians
        gaps = means - self.weights @ means
        return self.weights @ (np.einsum("kii->ki", covariances) + gaps**2)

    @cached_property
    def _discrete(self) -> Network:
        known = {} if self._expert is None else {node.name: node for node in self._expert.nodes}
        return Network(
            known.get(variable.name)
            or Table(variable.name, variable.labels, np.full(variable.size, 1 / variable.size))
            for variable in self._schema
            if not variable.is_continuous
        )

    @cached_property
    def _listed(self) -> tuple[Codes, Floats]:
        discrete = self._schema.discrete
        if len(discrete) == 0:
            return np.zeros((0, 1), dtype=np.int16), np.ones(1)
        sizes = self._schema.sizes[discrete].tolist()
        width = 1 if self._expert is None else len(self._schema.continuous)
        most = min(_MOST_SCENARIOS, max(_MOST_COVARIANCES // width**2, 1))
        if prod(sizes) <= most and len(sizes) < 32:
            codes = np.indices(sizes, dtype=np.int16).reshape(len(sizes), -1)
            return codes, self.joint(discrete.tolist()).ravel()
        nothing = Evidence.none(self._discrete.schema)
        drawn = self._discrete.engine.draw(nothing, most, np.random.default_rng(0))
        return drawn.codes, np.full(most, 1 / most)

    @cached_property
    def _gaussians(self) -> tuple[Floats, Floats]:
        """The means and covariances of all continuous variables in each scenario."""
        assert self._expert is not None
        schema, count = self._schema, len(self.weights)
        check_limit(len(schema.continuous), _MOST_CONTINUOUS, "Continuous variables with a prior")
        means = np.tile(self._default_means, (count, 1))
        covariances = np.tile(np.diag(self._default_variances), (count, 1, 1))
        for position in self._expert.order:
            node = self._expert.nodes[position]
            if not (node.variable.is_continuous and node.has_numbers):
                continue
            assert isinstance(node, PartitionedNode) and isinstance(node.leaves, Linear)
            leaves, leaf = node.leaves, node.leaf_of(self.codes[schema.slots_of(node.parents)])
            own, regressors = schema.slots_of([node.name])[0], schema.slots_of(node.regressors)
            slopes = leaves.slopes[leaf]
            means[:, own] = leaves.centres(means[:, regressors].T, leaf)
            cross = np.einsum("kr,krj->kj", slopes, covariances[:, regressors])
            cross[:, own] = (cross[:, regressors] * slopes).sum(1) + leaves.sds[leaf] ** 2
            covariances[:, own] = covariances[:, :, own] = cross
        return means, covariances
